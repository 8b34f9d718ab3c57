"""The directives, and the settings of the front matter."""

from runthrough.pages.directives import FOR_CHECK, ON_COMMANDS, ON_OUTPUT, SETTINGS
from website.reference.markup import completed, table

GROUPS = {"On commands": ON_COMMANDS, "On shown output": ON_OUTPUT, "For `check` alone": FOR_CHECK}


def tables(written: str) -> str:
    parts = []
    for title, group in GROUPS.items():
        rows = ([f"`{syntax.usage}`", syntax.meaning] for syntax in group.values())
        parts += [f"## {title}\n", table(["Directive", "Meaning"], rows)]
    return "\n".join(parts)


def front_matter(written: str) -> str:
    values = {key: [", ".join(f"`{each}`" for each in found)] for key, found in SETTINGS.items()}
    return completed(written, ["Values"], values)
