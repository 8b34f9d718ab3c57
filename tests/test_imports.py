"""The import directions of docs/architecture.md."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = {"runthrough": ROOT / "runthrough", "specserve": ROOT / "engine" / "specserve"}

# A part imports only from its own layer and from those before it.
LAYERS = {
    "runthrough": [
        "__init__ errors spelling",
        "findings models pages",
        "syntax",
        "plan",
        "programs",
        "check",
        "configuration run asking",
        "mutate",
        "reports",
        "commands editor pytest_plugin",
        "cli __main__",
    ],
    "specserve": [
        "__init__ errors files outputs stopping",
        "models native sampling",
        "backends",
        "drafters",
        "exporting",
        "decoding",
        "server training bench",
        "tuning",
        "commands",
        "cli __main__",
    ],
}
RUNNING = "runthrough.run"
CHECKING = " ".join(
    f"runthrough.check.{name}" for name in ("rules", "checking", "baseline", "fixing")
)
NEVER = [
    ("runthrough", "specserve torch transformers website"),
    ("specserve", "runthrough transformers website"),
    (RUNNING, CHECKING),
    (CHECKING, RUNNING),
    ("specserve.bench", "specserve.server"),  # it measures any server, over HTTP
]
# The fields of a request belong to that HTTP interface, and a file of prompts is read against them.
ALLOWED = {"specserve.bench.prompt_files": "specserve.server.schema"}


def imports_in(source, package):
    """Also those inside functions, and relative ones."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def is_within(module, packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages.split())


def layer_of(module):
    package, part, *_ = [*module.split("."), "__init__"]
    layers = [n for n, parts in enumerate(LAYERS[package]) if part in parts.split()]
    assert layers, f"{package}.{part} has no place in LAYERS"
    return layers[0]


def wrong_imports(module, source):
    if module == "runthrough.pages.__init__":  # it lends the routes' released names, on demand
        source = source.replace("from runthrough.plan.routes", "from typing")
    top, layer = module.partition(".")[0], layer_of(module)
    forbidden = " ".join(imported for importer, imported in NEVER if is_within(module, importer))
    return [
        name
        for name in imports_in(source, module.rpartition(".")[0])
        if is_within(name, forbidden) or (is_within(name, top) and layer_of(name) > layer)
        if not is_within(name, ALLOWED.get(module, ""))
    ]


@pytest.mark.parametrize("package", FOLDERS)
def test_imports_point_one_way(package):
    folder = FOLDERS[package]
    sources = {
        ".".join(path.relative_to(folder.parent).with_suffix("").parts): path.read_text("utf-8")
        for path in folder.rglob("*.py")
    }
    wrong = {module: wrong_imports(module, source) for module, source in sources.items()}
    assert f"{package}.cli" in wrong
    assert {module: names for module, names in wrong.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("runthrough.pages.reader", "from runthrough import check"),
        ("runthrough.syntax.bash", "from ..check.world import World"),
        ("runthrough.run.route", "from runthrough.check.checking import check_page"),
        ("runthrough.cli", "def later():\n    import torch.nn"),
        ("specserve.models.cache", "from specserve.decoding.engine import Engine"),
        ("specserve.drafters.base", "from specserve.decoding.generation import Generation"),
        ("specserve.cli", "import runthrough"),
        ("specserve.bench.prompt_files", "from specserve.server import app"),
    ],
)
def test_a_wrong_import_is_noticed(module, source):
    assert len(wrong_imports(module, source)) == 1
