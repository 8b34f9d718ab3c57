"""Compiles the library with the C compiler in the `ziglang` package.

The wheel's build hook loads this file by its path, so it imports only the standard library.
"""

import hashlib
import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).parent
ZIG = (sys.executable, "-m", "ziglang", "cc")
# Fusing a product with a sum is left to the source, so that it happens everywhere or nowhere.
FLAGS = ("-std=gnu11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden")
WARNINGS = ("-Wall", "-Wextra", "-Werror")
# Windows's own C runtime, in place of MinGW's, which zig would take minutes to compile.
WINDOWS_LIBRARIES = ("-nostdlib", "-lkernel32", "-lucrtbase")
WINDOWS_FLAGS = ("-fno-builtin-sinf",)  # that runtime has no sincosf
# The CPUs that kernels.c is compiled for, in zig's spelling. cpu.c checks for the same features.
_AVX2 = "baseline+avx2+fma+f16c"
_AVX512 = f"{_AVX2}+avx512f+avx512bw+avx512vl"
INSTRUCTION_SETS = {
    "x86_64": {"avx512_vnni": f"{_AVX512}+avx512vnni", "avx512": _AVX512, "avx2": _AVX2},
    "aarch64": {"neon": "baseline"},
}


class BuildError(RuntimeError):
    """The compiler is missing, or refused the source."""


def library_pattern(target: str | None = None) -> str:
    """A library's file name, with `*` for its checksum.

    It holds a digest of the sources, so a library built from other sources is never found.
    """
    files = sorted([*SOURCES.glob("*.[ch]"), SOURCES / "build.py"], key=lambda file: file.name)
    sources = b"".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    suffix = {"windows": "dll", "macos": "dylib"}.get(_system(target), "so")
    return f"specserve-{_architecture(target)}-{_digest(sources)}-*.{suffix}"


def is_intact(library: Path) -> bool:
    """Loading a damaged library can end the process, so its name ends in a checksum."""
    return library.is_file() and library.stem.endswith(_digest(library.read_bytes()))


def build(folder: Path, target: str | None = None) -> Path:
    """Returns the library, in `folder`. `target` is a zig triple, such as aarch64-macos."""
    pattern = library_pattern(target)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        linked = Path(scratch, pattern.replace("-*", ""))
        objects = compile_objects(Path(scratch), target)
        linking = ["-shared", "-s", *(WINDOWS_LIBRARIES if _system(target) == "windows" else ())]
        run_compiler([*ZIG, *target_flags(target), *objects, *linking, "-o", linked])
        library = folder / pattern.replace("*", _digest(linked.read_bytes()))
        if not is_intact(library):  # Another process may have built and loaded it meanwhile.
            linked.replace(library)
    return library


def compile_objects(folder: Path, target: str | None = None) -> list[Path]:
    """kernels.c once for each instruction set, and the other files once."""
    units = {
        file.stem: [file, "-mcpu=baseline"]
        for file in SOURCES.glob("*.c")
        if file.stem != "kernels"
    }
    cpus = INSTRUCTION_SETS.get(_architecture(target), {}) | {"portable": "baseline"}
    units |= {name: [*kernels_unit(name), f"-mcpu={cpu}"] for name, cpu in cpus.items()}
    common = [*ZIG, *target_flags(target), *FLAGS, *WARNINGS, "-g0", "-fPIC", "-c"]
    common += WINDOWS_FLAGS if _system(target) == "windows" else ()
    objects = {folder / f"{name}.o": units[name] for name in sorted(units)}
    commands = [[*common, *words, "-o", file] for file, words in objects.items()]
    with ThreadPoolExecutor() as pool:
        list(pool.map(run_compiler, commands))
    return list(objects)


def kernels_unit(name: str) -> list[str | Path]:
    """The compiler's arguments for one instruction set's kernels."""
    return [SOURCES / "kernels.c", f"-DISA_{name}", f"-DKERNELS=kernels_{name}", f'-DNAME="{name}"']


def target_flags(target: str | None) -> list[str]:
    return [*(["-target", target] if target else []), "-mcpu=baseline"]


def run_compiler(command: Sequence[str | Path]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BuildError(done.stderr.strip() or f"the compiler ended with status {done.returncode}")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _architecture(target: str | None) -> str:
    name = target.split("-")[0] if target else platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(name, name)


def _system(target: str | None) -> str:
    if target:
        return target.split("-")[1].partition(".")[0]
    return {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
