"""`check --ask-programs`: the installed programs judge a page's command lines.

`installed` finds the program that a command starts, and `asker` has it judged: by its own parser in
`parsers` if it is written in Python, and else by `help_text`. Both run it in a `scratch` sandbox.
"""
