"""The prompts of Unix shells, as pages show them."""

import re

VENV = r"(?:\([\w.-]+\) )?"
_USER = r"[\w.-]{1,64}@[\w.-]{1,200}"
# Each is a kind of its own, so that one shell's output is not read as another's prompt.
UNIX_PROMPTS = [
    re.compile(VENV + pattern)
    for pattern in (
        # `$`, `me@box:~$`, `[root@box ~]#`, `bash-5.2$` and `~/app$`
        rf"(?:(?:{_USER}(?::\S{{0,200}})?|\[{_USER}[^\]]{{0,200}}\]|(?:ba)?sh-[\d.]+)[$#]"
        rf"|(?:(?:{_USER}:)?~\S{{0,200}} ?)?\$)(?:\s|$)",
        # `box:/app#`
        r"[\w.-]{2,64}:[/~][\w./-]{0,200}[$#] ",
        # zsh's, and not curl's "% Total"
        rf"(?:{_USER} \S{{1,200}} |~\S{{0,200}} )?% (?![A-Z][a-z])",
        # Starship's, and not a menu's pointer at "Yes"
        r"(?:~\S{0,200} )?\u276f(?: (?![A-Z][a-z])|$)",
        # Oh My Zsh's names the folder after two spaces. Vite's output has "Local:" there.
        r"\u279c(?:  [^\s:]{1,200}(?: git:\(\S{1,200}\))?(?: \u2717)?(?: +|$)| (?=[a-z.]))",
    )
]


def split_prompt(text: str) -> tuple[str, str]:
    """The prompt, which may be empty, and what is typed after it."""
    found = next(filter(None, (prompt.match(text) for prompt in UNIX_PROMPTS)), None)
    end = found.end() if found else 0
    return text[:end], text[end:]
