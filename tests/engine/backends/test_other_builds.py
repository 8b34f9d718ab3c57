"""The C under sanitizers, and on instruction sets that this CPU may lack."""

import platform
import shutil
import sys
from pathlib import Path

import pytest
import torch

from specserve.backends.native import NativeModel
from specserve.models.formats import DTYPES
from specserve.native import build
from specserve.native.library import instruction_sets
from tests.engine.backends import scenarios
from tests.engine.backends.replay import Replay
from tests.engine.backends.scenarios import HEADS, SHAPES, network

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs Linux on x86-64"
)
HERE = Path(__file__).parent
SANITIZED = ["gcc", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# Quick to compile. A fixed address, since older sanitizers fail under wide address randomisation.
SANITIZED += ["-O0", "-no-pie"]
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
# Each AVX-512 operation becomes two of AVX2. With sanitizers as well, a pass would take seconds.
SIMDE = ["gcc", "-O1", *AVX2, f"-I{HERE / 'simde'}", "-Wno-psabi"]
COMPILERS = {
    "portable": SANITIZED,
    "avx2": [*SANITIZED, *AVX2],
    "avx512": SIMDE,
    "avx512_vnni": SIMDE,
    "neon": [*build.ZIG, "-O2", "-target", "aarch64-linux-musl"],
}


def need(is_there, package):
    if not is_there:
        pytest.skip(f"needs: apt-get install {package}")


@pytest.fixture(scope="module", params=COMPILERS)
def command(request, tmp_path_factory):
    name, program = request.param, tmp_path_factory.mktemp("native") / "replay"
    if name == "neon":
        need(shutil.which("qemu-aarch64"), "qemu-user")
    else:
        need(shutil.which("gcc"), "gcc")
    if name.startswith("avx512"):
        need(Path("/usr/include/simde").exists(), "libsimde-dev")
    if name.startswith("avx") and "avx2" not in instruction_sets():
        pytest.skip("this CPU has no AVX2")
    sources = [
        HERE / "replay.c",
        *(build.SOURCES / f"{n}.c" for n in ("decoder", "row_order", "threads")),
    ]
    sources += build.kernels_unit(name)
    flags = [flag for flag in build.FLAGS if flag != "-O2"]
    options = [*flags, *build.WARNINGS, f"-I{build.SOURCES}", "-pthread", "-lm", "-o", program]
    build.run_compiler([*COMPILERS[name], *sources, *options])
    return ["qemu-aarch64", program] if name == "neon" else [program]


@pytest.fixture
def library(command, monkeypatch):
    return Replay(command, monkeypatch)


@pytest.mark.parametrize("weight_format", DTYPES)
def test_decoders_match_torch_and_keep_their_bits(library, weight_format):
    for shape in ("odd", "gemma"):
        scenarios.assert_same_bits(NativeModel(network(shape, weight_format), library))
    for shape in SHAPES:
        scenarios.assert_matches_torch(network(shape, weight_format), library)


def test_a_16_bit_cache_matches_torch(library):
    for shape in ("odd", "several blocks"):
        scenarios.assert_16_bit_cache_matches_torch(network(shape, "fp32"), library)


def test_heads_match_torch(library):
    for head in HEADS:
        scenarios.assert_matches_torch(network("odd", "int8", head), library)


@pytest.mark.parametrize("command", ["portable"], indirect=True)
def test_the_sanitizer_notices_a_matrix_that_is_one_byte_short(library):
    odd, size_of = network("odd", "int8"), library.size_of
    library.size_of = lambda x: size_of(x) - (torch.is_tensor(x) and x is odd.output.values)
    with pytest.raises(AssertionError, match="heap-buffer-overflow"):
        scenarios.exercise(NativeModel(odd, library))
