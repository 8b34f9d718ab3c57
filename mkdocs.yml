site_name: Runthrough
site_description: Walkthroughs for speculative decoding that are known to work.
hooks: [website/gather.py]  # which builds from docs/ and demos/ together
watch: [docs, demos]

nav:
  - Home: index.md
  - Demos:
      - Install: install.md
      - Fast draft: demos/fast-draft/README.md
      - EAGLE3: demos/eagle3/README.md
      - MTP: demos/mtp/README.md
      - DFlash: demos/dflash/README.md
      - Prompt lookup: demos/prompt-lookup/README.md
      - llama.cpp: guides/llama-cpp.md
      - OpenVINO GenAI: guides/openvino-genai.md
      - Other servers: guides/ovms-and-vllm.md
      - performance.md
  - Go further:
      - guides/your-own-model.md
      - guides/see-the-drafts.md
      - guides/tree-drafting.md
      - guides/gpu.md
      - guides/sampling.md
      - guides/config-formats.md
      - guides/train-a-head.md
      - guides/sweeps.md
  - Test your docs:
      - guides/check.md
      - guides/ask-the-hub.md
      - guides/ask-the-programs.md
      - guides/editors.md
      - guides/describe-a-server.md
      - guides/run.md
      - guides/stand-ins.md
      - guides/mutate.md
      - guides/ci.md
  - Reference:
      - reference/commands.md
      - reference/engine.md
      - reference/http-api.md
      - reference/measuring.md
      - reference/formats.md
      - reference/running.md
      - reference/sandbox.md
      - reference/blocks.md
      - reference/directives.md
      - reference/configuration.md
      - reference/rules.md
      - reference/reports.md
  - The project:
      - architecture.md
      - develop.md

not_in_nav: /reference/rules/

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

theme:
  name: material
  font: false  # or each reader's browser would ask Google for one
  logo: assets/logo.svg
  favicon: assets/logo.svg
  features:
    - content.code.copy
    - content.tabs.link
    - navigation.footer
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: teal
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: teal
      toggle: {icon: material/weather-sunny, name: Switch to light mode}

extra_css: [assets/site.css]
extra_javascript: [assets/tabs.js]

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - tables
  - toc: {permalink: true}
  - pymdownx.blocks.tab: {alternate_style: true}
  - pymdownx.highlight
  - pymdownx.snippets: {base_path: docs, check_paths: true}
  - pymdownx.superfences
