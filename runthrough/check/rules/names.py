"""Rules about things that one command names, and a later one calls by that name."""

import re
from collections import defaultdict
from collections.abc import Iterator

from runthrough.check.analysis import PageAnalysis
from runthrough.check.rules.registry import Fault, refusals, route_rule
from runthrough.check.world import World
from runthrough.programs.arguments import literal
from runthrough.programs.effects import Name, NameKind
from runthrough.programs.messages import code
from runthrough.spelling import near_miss_in_letters

_MOST_NAMES = 300
_TAGGED = (NameKind.IMAGE, NameKind.MODEL)
# Of these a page has few, so that any other name is suspect. An image may come from a registry.
_PAGES_OWN = (NameKind.RELEASE, NameKind.ENVIRONMENT, NameKind.CLUSTER)


@route_rule("shell")
def unknown_name(analysis: PageAnalysis, world: World) -> Iterator[Fault]:
    """A command refers to something by a different name than the one it was created with.

    This covers images, networks, namespaces, Helm releases and repositories, conda environments,
    clusters, pulled models and the objects in a manifest. A likely typo is an error. A completely
    different name is a warning, if the page never uses the name that it created.

    `check` also looks up these names in the page's repository: make targets, Compose services, a
    package's extras and scripts, an image's build arguments, and a chart's values.

    Example:
          ```bash
          conda create -n training python=3.12
        - conda activate trainig
        + conda activate training
          ```
    """
    yield from refusals(world, "unknown-name")
    names = _names_in(world)
    everywhere = [each for other in analysis.worlds for each in _names_in(other)]
    # A command that fetches what it lacks both uses a name and makes it.
    own = {each.name for each in everywhere if not each.is_made}
    known = {(e.kind, _plain(e)) for e in everywhere if e.is_made and e.name not in own}
    used = {(each.kind, _plain(each)) for each in everywhere if not each.is_made}
    made: dict[NameKind, dict[str, Name]] = defaultdict(dict)
    for each in names:
        name, earlier = _plain(each), made[each.kind]
        if each.is_made:
            earlier[name] = each
        elif (
            name not in earlier
            and (each.kind, name) not in known
            and all(n.name.known for n in (each, *earlier.values()))
        ):
            unused = [n for text, n in earlier.items() if (each.kind, text) not in used]
            slip = earlier.get(near_miss_in_letters(name, earlier) or "")
            if meant := slip or _left_unused(analysis, each, unused):
                message = (
                    f"no step made the {each.kind} {code(each.name.text)}: "
                    f"line {meant.name.line} made {code(meant.name.text)}"
                )
                fix, cause = f"write {code(meant.name.text)}", (each.kind, name)
                is_sure = slip is not None and not slip.is_fetched
                yield Fault.at(each.name, message, meant.name, fix, certain=is_sure, cause=cause)


def _names_in(world: World) -> list[Name]:
    names = world.names[:_MOST_NAMES]
    ports = {each.port for each in names if each.port}
    for request in world.requests[:_MOST_NAMES]:
        if request.model and request.port in ports:
            names.append(Name(NameKind.MODEL, literal(request.model, request.model_span)))
    return sorted(names, key=lambda each: each.name.line)


def _plain(name: Name) -> str:
    text = name.name.text
    if name.kind in _TAGGED:
        return re.sub(r"^(?:docker\.io|localhost)/|:latest$", "", text)
    return text


def _left_unused(analysis: PageAnalysis, use: Name, unused: list[Name]) -> Name | None:
    """What was made for this command, by the look of it."""
    name = _plain(use)
    if use.kind in _PAGES_OWN:
        is_explained = name in analysis.prose_text or not re.fullmatch(r"[a-z][\w.-]*", name)
        return unused[-1] if unused and not is_explained else None
    if use.kind is NameKind.OBJECT:  # a chart or a controller makes others, and the text says so
        kind, _, own = name.partition("/")
        is_said = re.search(rf"(?<![\w-]){re.escape(own)}(?![\w-])", analysis.prose_text)
        same_kind = (each for each in unused if each.name.text.startswith(f"{kind}/"))
        alike = (e for e in same_kind if {*own.split("-")} & {*re.split("[/-]", _plain(e))[1:]})
        return None if is_said or f"name: {own}" in analysis.code_text else next(alike, None)
    if use.kind is NameKind.IMAGE:  # one from a registry need not have been made here
        unused = [each for each in unused if not each.is_fetched and "/" not in name]
    untagged = name.partition(":")[0] if use.kind in _TAGGED else None
    stems = {_plain(each).partition(":")[0]: each for each in unused} if untagged else {}
    longer = (
        each for stem, each in stems.items() if stem.endswith((f"-{untagged}", f"_{untagged}"))
    )
    return stems.get(untagged or "") or next(longer, None)
