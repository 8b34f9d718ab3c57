"""The JSX components that give a page its shape, in Docusaurus, Mintlify, Fern and their kin."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from runthrough.pages.building import PageBuilder
from runthrough.pages.containers import CODE_GROUP, plain_label
from runthrough.pages.indentation import without_margin
from runthrough.pages.model import Line, Section

MAX_TAG_LINES = 40

TAG_START = re.compile(r"\s*<(/?)([A-Z][\w.]*|hfoptions?)(?=[\s/>]|$)")

# What each component is, in the words of `containers`.
_KINDS = {
    **dict.fromkeys(["Tabs", "TabGroup", "hfoptions"], "tab-set"),
    **dict.fromkeys(["Tab", "TabItem", "TabPanel", "Tabs.Tab", "hfoption"], "tab"),
    **dict.fromkeys(["CodeGroup", "CodeBlocks", "CodeTabs", "RequestExample"], CODE_GROUP),
    **dict.fromkeys(["Accordion", "Expandable", "Details"], "dropdown"),
    "CodeBlock": "code",
    "Steps": "steps",
    "Step": "step",
}
_LABELS = ("label", "title", "summary", "value", "id", "language")
_STRING = r""""[^"]*"|'[^']*'|`[^`]*`"""
_TOKEN = re.compile(rf"{_STRING}|[{{}}>]")
_ATTRIBUTE = re.compile(rf"""(?<![\w-])([\w-]+)\s*=\s*\{{?\s*({_STRING})""")
_LISTED = re.compile(r"\b(?:values|items)\s*=\s*\{\s*\[")
_PROPERTY = re.compile(rf"\b(label|value)\s*:\s*({_STRING})")
_CLOSING = re.compile(r"</([A-Z][\w.]*|hfoptions?)>")
_PLAIN_TEMPLATE = re.compile(r"\s*\{\s*`(?>(?:[^`$\\]|\$(?!\{))*)`\s*\}\s*")  # with no escapes
_FENCE_OPTION = re.compile(
    rf"(?:[\w-]+=)?\{{[^{{}}]*\}}|[\w-]+=(?:{_STRING}|\S*)"
    r"|\b(?:lines|wrap|expandable|showLineNumbers|twoslash)\b"
)


class Tag(NamedTuple):
    name: str
    is_closing: bool
    attributes: str
    line: Line
    rows: int
    rest: Line  # of its last line


class Components:
    def __init__(self, builder: PageBuilder, is_mdx: bool) -> None:
        self.builder, self.containers, self.is_mdx = builder, builder.containers, is_mdx
        self.listed: list[dict[str, str]] = []  # for each open group, the labels of its values
        self.outside_step: list[Section] = []

    def tag_at(self, lines: Sequence[Line], index: int) -> Tag | None:
        """None for what is content: a picture, say, or a placeholder such as `<MODEL>`."""
        start = TAG_START.match(lines[index].text)
        if start is None or not (start[2] in _KINDS or (self.is_mdx and not start[2].isupper())):
            return None
        rows = lines[index : index + MAX_TAG_LINES]
        text = "\n".join(row.text for row in rows)
        depth = 0
        for token in _TOKEN.finditer(text, start.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if token[0] == ">" and depth <= 0:
                attributes, row = (
                    text[start.end() : token.start()],
                    text.count("\n", 0, token.end()),
                )
                if attributes.endswith("/"):
                    return None
                rest = rows[row].cut(token.start() - text.rfind("\n", 0, token.end()))
                return Tag(start[2], bool(start[1]), attributes, rows[0], row + 1, rest)
        return None

    def closing_tag_in(self, text: str) -> int:
        """Where a line of prose ends its tab, as in `Nothing to do.</Tab>`; 0 if it does not."""
        tags = _CLOSING.finditer(text) if "</" in text else ()
        outside_code = (tag for tag in tags if text.count("`", 0, tag.start()) % 2 == 0)
        return next((tag.start() for tag in outside_code if tag[1] in _KINDS), 0)

    def apply(self, tag: Tag) -> None:
        """Any other component, such as a note, only wraps text."""
        kind, closer = _KINDS.get(tag.name), f"</{tag.name}>"
        if kind == "code":  # Fern gives each block of a group its title this way
            kind = "tab" if self.containers.makes_tabs_of_blocks or tag.is_closing else None
        if kind is None:
            return
        if tag.is_closing:
            if self.containers.close_through(closer):
                self._leave(kind)
            return
        label = self._label(tag, kind)
        self.containers.open(closer, kind, label, tag.line)
        if kind == "tab-set":
            self.listed.append(_listed_labels(tag.attributes))
        elif kind == "step":
            self.outside_step.append(self.builder.section)
            if title := plain_label(label):
                self.builder.start_section(title, max(self.builder.section.level, 1) + 1, tag.line)

    def add_code(self, tag: Tag, lines: list[Line]) -> None:
        """Code that JavaScript would compute gets the language `jsx`, so that it is not run."""
        last = lines[-1]
        body = [*lines[:-1], last.cut(0, max(last.text.rfind("</CodeBlock>"), 0))]
        body = [line for line in body if line.text.strip()]
        given = _attributes_of(tag)
        language = given.get("language", "")
        if _PLAIN_TEMPLATE.fullmatch("\n".join(line.text for line in body)):
            body[-1] = body[-1].cut(0, body[-1].text.rindex("`"))
            body[0] = body[0].cut(body[0].text.index("`") + 1)
        elif any("{" in line.text for line in body):
            language = "jsx"
        body = without_margin([line for line in body if line.text.strip()])
        self.builder.add_block(tag.line, body, last, language, given.get("title", ""))

    def _leave(self, kind: str) -> None:
        if kind == "tab-set" and self.listed:
            self.listed.pop()
        elif kind == "step" and self.outside_step:
            self.builder.section = self.outside_step.pop()

    def _label(self, tag: Tag, kind: str) -> str:
        given = _attributes_of(tag)
        label = next((given[name] for name in _LABELS if given.get(name)), "")
        if kind == "tab" and self.listed and "label" not in given:
            listed = self.listed[-1]
            return listed.pop(label or next(iter(listed), ""), label)
        return label


def _attributes_of(tag: Tag) -> dict[str, str]:
    return {name: value[1:-1] for name, value in _ATTRIBUTE.findall(tag.attributes)[::-1]}


def _listed_labels(attributes: str) -> dict[str, str]:
    """`values={[{label: 'Linux', value: 'a'}]}`, or `items={['Linux']}`."""
    found = _LISTED.search(attributes)
    listed = attributes[found.end() :].rpartition("]")[0] if found else ""
    if "{" not in listed:
        return {text[1:-1]: text[1:-1] for text in re.findall(_STRING, listed)}
    items = ({k: v[1:-1] for k, v in _PROPERTY.findall(item)} for item in listed.split("}"))
    return {item.get("value", item["label"]): item["label"] for item in items if "label" in item}


def title_after_language(info: str) -> str:
    """Mintlify writes ```` ```bash Linux ````, and VitePress ```` ```bash [Linux] ````."""
    return _FENCE_OPTION.sub("", info[:200]).strip(" \t[]\"'") if info[:1].isspace() else ""
