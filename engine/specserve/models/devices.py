"""The device that `--target_device` names, and what it can do."""

import ctypes
import re
import sys

import torch

from specserve.errors import SpecserveError


def choose_device(name: str) -> torch.device:
    """OVMS's GPU and GPU.N mean CUDA."""
    if name.upper() == "AUTO":
        name = "CUDA" if torch.cuda.is_available() else "CPU"
    if name.upper() == "CPU":
        return torch.device("cpu")
    match = re.fullmatch(r"(?:CUDA|GPU)(?:[:.](\d+))?", name.upper())
    if not match:
        raise SpecserveError(f"unknown device {name}; use CPU, CUDA, CUDA:N or AUTO")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise SpecserveError(f"there is no device {name}: torch sees {count} CUDA devices")
    return torch.device("cuda", index)


def multiplies_bf16(device: torch.device) -> bool:
    """Whether it has the hardware. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def fast_products(device: torch.device) -> torch.autocast:
    """Matrix products in bf16, where that is quicker. For training, which needs few digits."""
    return torch.autocast(device.type, torch.bfloat16, enabled=multiplies_bf16(device))


def return_free_memory() -> None:
    """glibc otherwise keeps whatever was freed between blocks still in use."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
