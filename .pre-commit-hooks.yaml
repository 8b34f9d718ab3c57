- id: runthrough-check
  name: runthrough check
  description: Finds the mistakes in a walkthrough's commands, without running them.
  entry: runthrough check
  language: python
  files: '(?i)\.(md|markdown|mdx|rst|ipynb)$'
  require_serial: true
