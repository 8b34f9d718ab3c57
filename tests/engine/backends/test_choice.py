"""Which back end runs, and where its library comes from."""

import shutil

import pytest
import torch

from specserve.backends import choice
from specserve.backends.choice import choose_backend
from specserve.errors import SpecserveError
from specserve.native import build, library


@pytest.fixture(scope="module")
def real_library():
    return library.find_or_build()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the sources with no library, in a process that has loaded none."""
    for file in [*build.SOURCES.glob("*.[ch]"), build.SOURCES / "build.py"]:
        shutil.copy(file, tmp_path)
    monkeypatch.setattr(build, "SOURCES", tmp_path)
    monkeypatch.setattr(library, "_load", library._load.__wrapped__)
    return tmp_path


def test_a_cpu_runs_native_unless_told_otherwise():
    fastest = next(iter(library.instruction_sets()))
    assert choose_backend().describe() == f"native, {fastest}, threads: 1"
    assert choose_backend("torch").describe() == "torch, threads: 1"


def test_a_gpu_runs_torch(monkeypatch):
    monkeypatch.setattr(choice, "choose_device", lambda _: torch.device("cuda", 1))
    assert choose_backend("auto", "CUDA:1").device == torch.device("cuda", 1)
    with pytest.raises(SpecserveError, match="native runs on a CPU only"):
        choose_backend("native", "CUDA:1")


def test_an_instruction_set_can_be_named(monkeypatch):
    monkeypatch.setenv("SPECSERVE_INSTRUCTION_SET", "portable")
    assert choose_backend().describe() == "native, portable, threads: 1"
    monkeypatch.setenv("SPECSERVE_INSTRUCTION_SET", "mmx")
    with pytest.raises(SpecserveError, match=r"cannot run the instruction set mmx; .*portable"):
        choose_backend()


@pytest.fixture
def links(monkeypatch):
    """A quick compiler, and the libraries that it has linked."""
    made = []
    monkeypatch.setattr(build, "compile_objects", lambda *_: [])
    monkeypatch.setattr(build, "run_compiler", lambda words: made.append(words[-1].write_text("?")))
    return made


def assert_runs_on_torch(caplog, reason):
    assert choose_backend().describe().startswith("torch")
    assert "Running on torch" in caplog.text
    assert reason in caplog.text
    with pytest.raises(SpecserveError, match=reason):
        choose_backend("native")


def test_with_no_library_and_no_compiler_it_runs_on_torch(checkout, monkeypatch, caplog):
    monkeypatch.setattr(library, "find_spec", lambda _: None)
    assert_runs_on_torch(caplog, "is not built; to build it: pip install ziglang")


def test_with_a_failing_compiler_it_runs_on_torch(checkout, caplog):
    for file in checkout.glob("*.c"):
        file.write_text("#error spoilt\n")
    assert_runs_on_torch(caplog, "spoilt")


def test_with_a_library_that_the_system_refuses_it_runs_on_torch(checkout, links, caplog):
    assert_runs_on_torch(caplog, "cannot be built or loaded")


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:20000], lambda data: data[:20000].ljust(len(data))],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_library_is_never_loaded(real_library, checkout, monkeypatch, caplog, damage):
    (checkout / real_library.name).write_bytes(damage(real_library.read_bytes()))
    monkeypatch.setattr(library, "find_spec", lambda _: None)
    assert_runs_on_torch(caplog, f"{real_library.name} is damaged")


def test_a_library_is_built_again_only_if_it_is_damaged_or_the_source_changes(checkout, links):
    first = library.find_or_build()
    assert (library.find_or_build(), len(links)) == (first, 1)
    first.write_text("damaged")
    assert (library.find_or_build(), first.read_text(), len(links)) == (first, "?", 2)
    (header := checkout / "simd.h").write_text(header.read_text() + "\n")
    assert library.find_or_build() != first
    assert len(links) == 3
