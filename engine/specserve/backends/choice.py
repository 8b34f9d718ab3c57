"""The back end that `--backend` and `--target_device` ask for."""

import logging
import os

import torch

from specserve.backends.base import Backend
from specserve.backends.native import NativeBackend
from specserve.backends.reference import TorchBackend
from specserve.errors import SpecserveError
from specserve.models.devices import choose_device
from specserve.native.library import Library, NativeUnavailable

log = logging.getLogger(__name__)


def choose_backend(name: str = "auto", device_name: str = "CPU") -> Backend:
    """`auto` is native on a CPU where that works, and otherwise torch."""
    device = choose_device(device_name)
    if name == "native" and device.type != "cpu":
        raise SpecserveError(f"--backend native runs on a CPU only, not on {device_name}")
    if name == "torch" or device.type != "cpu":
        return TorchBackend(device)
    try:
        library = Library(torch.get_num_threads(), os.environ.get("SPECSERVE_INSTRUCTION_SET"))
    except NativeUnavailable as error:
        if name == "native":
            raise
        log.warning("Running on torch, which is slower and takes more memory: %s", error)
        return TorchBackend(device)
    return NativeBackend(library)
