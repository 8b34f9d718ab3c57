"""One page for each rule, from its docstring and from what it says of its own example."""

from runthrough.check.checking import check_page
from runthrough.check.rules import RULES, Rule
from runthrough.check.rules.registry import GROUPS
from runthrough.pages import parse_page
from runthrough.reports.terminal import render_finding
from website.reference.example_hub import ExampleHub
from website.reference.markup import fenced, prose, table


def index(written: str) -> str:
    parts = []
    for group in GROUPS:
        rules = [rule for _, rule in sorted(RULES.items()) if rule.group == group]
        rows = (
            [f"[`{rule.name}`](rules/{rule.name}.md)", rule.severity, prose(rule.summary)]
            for rule in rules
        )
        parts += [f"## Group `{group}`\n", table(["Rule", "Severity", "What it finds"], rows)]
    return "\n".join(parts)


def pages() -> dict[str, str]:
    return {f"reference/rules/{name}.md": _page(rule) for name, rule in RULES.items()}


def _page(rule: Rule) -> str:
    wrong = parse_page(rule.page(right=False))
    checked = check_page(wrong, hub=ExampleHub() if rule.group == "hub" else None)
    findings = [each for each in checked.findings if each.rule == rule.name]
    report = "\n\n".join(render_finding(finding, wrong) for finding in findings)
    says = f"`{f'runthrough check {rule.needs}'.strip()}` says:\n"
    return "\n".join(
        [
            "---\nhide: [navigation, toc]\n---\n",
            f"# {rule.name}\n",
            f"[Rules](../rules.md) / [{rule.group}](../rules.md#group-{rule.group})\n",
            f"{prose(rule.explanation)}\n",
            "## Wrong\n",
            _example(rule, right=False),
            # A rule that quotes a program has no finding here, where no program is asked.
            *([says, fenced(report, "{.text .no-copy .finding}")] if findings else []),
            "## Right\n",
            _example(rule, right=True),
            "To leave this rule out, of one block or of all pages, see "
            "[Configuration](../configuration.md).\n",
        ]
    )


def _example(rule: Rule, right: bool) -> str:
    """The page, with the lines marked that differ from its other version."""
    own, other, style = ("+", "-", "right") if right else ("-", "+", "wrong")
    lines = [line for line in rule.example if not line.startswith(other)]
    marked = " ".join(str(number) for number, line in enumerate(lines, 1) if line.startswith(own))
    highlight = f' hl_lines="{marked}"' if marked else ""
    return fenced(rule.page(right), f'{{.text .no-copy .{style} linenums="1"{highlight}}}')
