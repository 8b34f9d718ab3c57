"""specserve.h, for ctypes. The header says what each field means."""

import ctypes
from collections.abc import Sequence
from ctypes import c_float, c_int, c_void_p
from typing import Any

import torch

FORMATS = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2, torch.int8: 3}
ACTIVATIONS = {"silu": 0, "gelu_pytorch_tanh": 1}


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Matrix(ctypes.Structure):
    _fields_ = (*_fields(c_void_p, "values scale bias"), *_fields(c_int, "rows columns format"))


class Layer(ctypes.Structure):
    _fields_ = (
        *_fields(Matrix, "query key value output gate up down"),
        *_fields(c_void_p, "input_norm mlp_norm attention_output_norm mlp_output_norm"),
        *_fields(c_void_p, "query_norm key_norm frequencies"),
        *_fields(c_float, "score_scale"),
        *_fields(c_int, "window causal"),
    )


class Head(ctypes.Structure):
    _fields_ = (
        *_fields(Matrix, "fuse projection"),
        *_fields(c_void_p, "token_norm state_norm fuse_norms"),
        *_fields(c_int, "fuse_norm_size state_first norm_before_residual feeds_back_normed"),
    )


class Model(ctypes.Structure):
    _fields_ = (
        *_fields(Matrix, "embedding output context_fuse"),
        *_fields(c_void_p, "layers head final_norm context_norm"),
        *_fields(c_int, "layer_count hidden heads kv_heads head_dim activation cache_format"),
        *_fields(c_float, "norm_eps embedding_scale logit_cap"),
    )


class Segment(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "blocks parents"),
        *_fields(c_int, "length count nodes outputs"),
    )


class Pass(ctypes.Structure):
    _fields_ = (
        *_fields(c_void_p, "tokens segments taps states new_states logits"),
        *_fields(c_int, "token_count segment_count tap_count from_target"),
    )


class Pointers:
    """Gives addresses for C, and keeps what they point to alive for as long as it lives itself."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def to(self, value: torch.Tensor | ctypes.Structure) -> int:
        self._kept.append(value)
        return value.data_ptr() if isinstance(value, torch.Tensor) else ctypes.addressof(value)

    def to_array(self, kind: Any, items: Sequence[object]) -> int:
        return self.to((kind * len(items))(*items))
