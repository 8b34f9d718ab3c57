"""What a round's figures depend on besides its config. A change in any of it voids the round."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import specserve
from specserve.bench.recipes import Config
from specserve.exporting.parts import COPIED_FILES
from specserve.exporting.sources import current_commit
from specserve.files import content_digest, fingerprint

MODEL_FILES = ("*.safetensors", "pytorch_model*.bin", "config.*", "generation_config.json")
CPU_INFO = Path("/proc/cpuinfo")
SPEED_VARIABLES = ("OMP_NUM_THREADS", "SPECSERVE_INSTRUCTION_SET")


def files_fingerprint(config: Config) -> str:
    """A head that is trained again keeps its path, but its old rounds no longer hold."""
    return fingerprint(_stamps(config, MODEL_FILES))


def setup_fingerprint(config: Config) -> str:
    """Covers local tokenizers, the commits of models on the Hub, the engine and the machine."""
    models = [_stamps(config, COPIED_FILES), *map(current_commit, _sources(config))]
    return fingerprint([models, _engine(), _machine(config.device)])


def _sources(config: Config) -> list[str]:
    draft = config.speculative_config.model if config.speculative_config else None
    return [source for source in (config.model, draft) if source]


def _stamps(config: Config, patterns: tuple[str, ...]) -> dict[str, tuple[int, int]]:
    folders = [Path(source).expanduser() for source in _sources(config)]
    files = [file for folder in folders for name in patterns for file in folder.glob(name)]
    found = {str(file): file.stat() for file in files if file.is_file()}
    return {name: (each.st_size, each.st_mtime_ns) for name, each in found.items()}


def _engine() -> list[str]:
    """The version number would miss a checkout that was edited. Cards name the bundled heads."""
    package, patterns = Path(specserve.__file__).parent, ("*.py", "*.[ch]", "README.md")
    code = sorted(file for pattern in patterns for file in package.rglob(pattern))
    return [content_digest(code), version("torch")]


def _machine(device: str) -> list[object]:
    """Leaves out the host's name, which is new in every container."""
    info = CPU_INFO.read_text() if CPU_INFO.exists() else ""
    processor = re.findall(r"^(?:model name|CPU part).*", info, re.M)[:1] or platform.processor()
    gpu = None if device.upper() == "CPU" else _gpu(device)
    return [processor, os.cpu_count(), gpu, *map(os.environ.get, SPEED_VARIABLES)]


def _gpu(name: str) -> str | None:
    # Imported late, since torch would take memory from the servers that are measured.
    import torch

    from specserve.models.devices import choose_device

    device = choose_device(name)
    return torch.cuda.get_device_name(device) if device.type == "cuda" else None
