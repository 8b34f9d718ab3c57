"""Matrix products, chosen for the weights and the device at hand.

Speculation pays only if a pass over several tokens costs about as much as a pass over one. On a
CPU, `F.linear` is far from that and torch's packed operators are close. Those are private or
deprecated, so each is tried on a small matrix before it is trusted.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from specserve.models import formats
from specserve.models.devices import has_vnni, multiplies_bf16

Linear = Callable[[Tensor], Tensor]  # [tokens, in] -> [tokens, out], both fp32
Kernel = Callable[[Tensor], Linear]

# Above this many tokens, widening the matrix once beats the int8 operator.
INT8_MAX_TOKENS = 24
# A digit has 7 bits: without VNNI, the sum of two products has to fit in 16.
LARGEST_DIGIT = 63
# Below this many weights, only VNNI makes the integer product save more than its digits cost.
SMALL_MATRIX = 4_000_000


def plain(weight: Tensor) -> Linear:
    """Runs anywhere. Activations stay in fp32, so a narrower weight is widened at each use."""
    if weight.dtype == torch.bfloat16:
        return lambda x: F.linear(x.bfloat16(), weight).float()
    return lambda x: F.linear(x, weight.float())


def fbgemm_fp16(weight: Tensor) -> Linear:
    packed = torch.ops.quantized.linear_prepack_fp16(weight.float(), None)
    product = _direct(torch.ops.quantized.linear_dynamic_fp16)
    return lambda x: product(x, packed)


def fbgemm_bf16(weight: Tensor) -> Linear:
    """For a CPU without bf16. fp16 has all of its digits, but not all of its range."""
    return fbgemm_fp16(weight) if formats.fits(weight, torch.float16) else plain(weight)


def onednn(weight: Tensor) -> Linear:
    packed, dtype = torch.ops.mkldnn._reorder_linear_weight(weight, 8), weight.dtype
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: product(x.to(dtype), packed, None, "none", [], "").float()


def fbgemm_int8(weight: Tensor, scale: Tensor | None = None) -> Linear:
    """An integer product. Activations have outliers that 8 bits cannot hold beside the rest, so
    each goes in as two digits, in two rows. The second row rides along with the weights.
    """
    factors = torch.ones(len(weight)) if scale is None else scale
    integers = torch._make_per_channel_quantized_tensor(
        weight, factors.double() / LARGEST_DIGIT, torch.zeros(len(weight), dtype=torch.long), 0
    )
    packed = torch.ops.quantized.linear_prepack(integers, None)
    product = _direct(torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32)
    base = 2 * LARGEST_DIGIT
    places = LARGEST_DIGIT * torch.tensor([1.0, base]).view(2, 1, 1)

    # Beside a small matrix every operation counts, so the last rounding is left to the product.
    def multiply(x: Tensor) -> Tensor:
        largest = x.abs().amax(1, True).clamp_min_(1e-30)
        digits = x / largest * places
        high, low = digits.unbind()
        low.sub_(high.round(), alpha=base)
        by_high, by_low = product(digits, 1.0, LARGEST_DIGIT + 1, packed).unbind()
        return by_high.add(by_low, alpha=1 / base).mul_(largest)

    return multiply


def packed_int8(weight: Tensor, scale: Tensor | None = None) -> Linear:
    """The operator scales its outputs itself, which saves a call."""
    widened = scaled(plain, weight, scale)
    if weight.shape[1] % 16:  # The operator reads whole vectors, past the end of such a row.
        return widened
    factors = (torch.ones(len(weight)) if scale is None else scale).bfloat16()
    return lambda x: (
        torch._weight_int8pack_mm(x.bfloat16(), weight, factors).float()
        if len(x) <= INT8_MAX_TOKENS
        else widened(x)
    )


CPU_KERNELS: dict[torch.dtype, Kernel] = {
    torch.float32: onednn,
    torch.float16: fbgemm_fp16,
    torch.bfloat16: onednn,
    torch.int8: fbgemm_int8,
}
SECOND_CHOICES: dict[torch.dtype, Kernel] = {torch.bfloat16: fbgemm_bf16, torch.int8: packed_int8}


def scaled(kernel: Kernel, weight: Tensor, scale: Tensor | None) -> Linear:
    """The kernel's product, with a factor for each output if there is a `scale`."""
    if kernel is fbgemm_int8:
        return fbgemm_int8(weight, scale)
    if kernel is packed_int8:
        return packed_int8(weight, scale)
    product = kernel(weight)
    return product if scale is None else lambda x: product(x) * scale


@cache
def choose(dtype: torch.dtype, device_type: str, is_small: bool = False) -> Kernel:
    if device_type != "cpu":
        return plain
    choices = [CPU_KERNELS[dtype], SECOND_CHOICES.get(dtype)]
    # With AVX-512 but no bf16, oneDNN emulates it: correctly, and slowly.
    if dtype == torch.bfloat16 and not multiplies_bf16(torch.device("cpu")):
        choices.reverse()
    if dtype == torch.int8 and is_small and not has_vnni():
        choices.reverse()
    return next((kernel for kernel in choices if kernel and _works(kernel, dtype)), plain)


def _direct(operator: Any) -> Callable[..., Tensor]:
    """The operator, called through the dispatcher alone where torch allows it.

    The usual way asks each argument for `__torch_function__`, and a packed matrix says no by
    throwing a C++ exception. That takes longer than a small product.
    """
    try:
        return partial(torch._C._dispatch_call_boxed, operator.default._handle)
    except AttributeError:
        usual: Callable[..., Tensor] = operator.default
        return usual


def _works(kernel: Kernel, dtype: torch.dtype) -> bool:
    weight = (torch.arange(32.0 * 32).view(32, 32) % 7 - 3).to(dtype)
    x = torch.arange(3.0 * 32).view(3, 32) % 3
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.allclose(kernel(weight)(x), x @ weight.float().T, rtol=0.01)
    except (AttributeError, RuntimeError, TypeError):
        return False
