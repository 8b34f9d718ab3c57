"""Which back end runs, and where its library comes from."""

import shutil

import pytest
import torch

from specserve.backends import choice
from specserve.backends.choice import choose_backend
from specserve.errors import SpecserveError
from specserve.native import build, library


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


@pytest.mark.parametrize("fault", ["no compiler", "a failing compiler", "a damaged library"])
def test_without_the_library_it_says_why_and_runs_on_torch(checkout, monkeypatch, caplog, fault):
    reason = "pip install ziglang"
    if fault == "no compiler":
        monkeypatch.setattr(library, "find_spec", lambda _: None)
    elif fault == "a failing compiler":
        for file in checkout.glob("*.c"):
            file.write_text(f"#error {(reason := 'spoilt')}\n")
    else:
        (checkout / (reason := build.library_name())).write_text("damaged")
    assert choose_backend().describe().startswith("torch")
    assert "Running on torch" in caplog.text
    assert reason in caplog.text
    with pytest.raises(SpecserveError, match=reason):
        choose_backend("native")


def test_a_library_is_built_once_and_again_when_the_source_changes(checkout, monkeypatch):
    header, built = checkout / "simd.h", []
    monkeypatch.setattr(build, "build", lambda file: built.append(file.write_text("library")))
    first = library.find_or_build()
    assert (library.find_or_build(), len(built)) == (first, 1)
    header.write_text(header.read_text() + "\n")
    assert library.find_or_build() != first
    assert len(built) == 2
