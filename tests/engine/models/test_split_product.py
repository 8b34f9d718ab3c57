"""The GPU's product of 32-bit activations and 16-bit weights, with the CPU's `mm` widened."""

import pytest
import torch

from specserve.models.weights import _split_product


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("size", [0.01, 1, 1e6])
def test_it_keeps_five_digits(monkeypatch, dtype, size):
    monkeypatch.setattr(torch, "mm", lambda a, b, out_dtype: a.to(out_dtype) @ b.to(out_dtype))
    torch.manual_seed(0)
    x, matrix = size * torch.randn(3, 256), torch.randn(64, 256).to(dtype)
    expected = x.double() @ matrix.double().T
    assert torch.dist(_split_product(x, matrix).double(), expected) < 1e-5 * expected.norm()
