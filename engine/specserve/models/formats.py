"""The formats in which matrices are stored."""

import uuid
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from specserve.errors import SpecserveError

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16, "int8": torch.int8}
SCALE_SUFFIX = "_scale"


def convert(name: str, tensor: Tensor, weight_format: str) -> dict[str, Tensor]:
    """The tensors that store `tensor`. Only matrices change; int8 adds a scale for each row."""
    if tensor.dim() != 2 or not tensor.is_floating_point():
        return {name: tensor}
    if weight_format == "int8":
        scale = tensor.float().abs().amax(1).clamp(min=1e-12) / 127
        return {name: (tensor / scale[:, None]).round().to(torch.int8), name + SCALE_SUFFIX: scale}
    dtype = DTYPES[weight_format]
    if tensor.dtype != dtype and not fits(tensor, dtype):
        raise SpecserveError(f"{name} has values too large for {weight_format}; use bf16 or fp32")
    return {name: tensor.to(dtype)}


def fits(tensor: Tensor, dtype: torch.dtype) -> bool:
    return not max(map(abs, tensor.aminmax())).item() > torch.finfo(dtype).max


def save(tensors: dict[str, Tensor], file: Path, metadata: dict[str, str] | None = None) -> None:
    """Writes the whole file or none of it."""
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        # The library makes files private, but a container's user has to read them.
        partial.touch()
        usual_mode = partial.stat().st_mode
        contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
        save_file(contiguous, partial, {"format": "pt"} | (metadata or {}))
        partial.chmod(usual_mode)
        partial.replace(file)
    except SafetensorError as error:
        raise SpecserveError(f"cannot write {file}: {error}") from error
    finally:
        partial.unlink(missing_ok=True)
