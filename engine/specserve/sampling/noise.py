"""Gumbel noise that depends only on a seed and a position, and not on the device.

NumPy's generator, PCG64, makes the random numbers on a CPU. A GPU computes the same ones.
"""

import hashlib
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

PCG64_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
MODULUS = 2**128


def gumbel(keys: Sequence[tuple[int, int]], size: int, device: torch.device) -> Sequence[Tensor]:
    """Returns a row of `size` values for each pair of a seed and a position."""
    if device.type == "cpu":
        return [_gumbel_on_cpu(*key, size) for key in keys]
    return _as_gumbel(parallel_random([_generator(*key) for key in keys], size, device)).unbind()


@lru_cache(maxsize=64)  # The target asks for the rows that its drafter has just used.
def _gumbel_on_cpu(seed: int, position: int, size: int) -> Tensor:
    return _as_gumbel(
        torch.from_numpy(np.random.Generator(_generator(seed, position)).random(size))
    )


def _generator(seed: int, position: int) -> np.random.PCG64:
    key = hashlib.blake2b(f"{seed} {position}".encode(), digest_size=16).digest()
    return np.random.PCG64(int.from_bytes(key))


def _as_gumbel(uniform: Tensor) -> Tensor:
    # Doubles: single precision is too coarse for the rare large values that pick rare tokens.
    return uniform.clamp_(min=1e-300).log_().neg_().float().log_().neg_()


def parallel_random(
    generators: Sequence[np.random.PCG64], size: int, device: torch.device
) -> Tensor:
    """Returns the doubles that NumPy's `random(size)` would draw from each generator."""
    high, low = _next_states(generators, size, device)
    # PCG64 outputs the XOR of the state's halves, rotated right by the state's top six bits.
    word, right = high ^ low, (high >> 58) & 63
    left = 64 - right
    rotated = ((word >> right) & ~(-1 << left)) | (word << left)
    return ((rotated >> 11) & (2**53 - 1)).double() * 2**-53


def _next_states(
    generators: Sequence[np.random.PCG64], size: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Returns the high and low 64 bits of the next states, each as [generators, size].

    A step is `state * M + increment`, so n steps add `(1 + M + ... + M^(n-1)) * first_change`.
    That is a long multiplication of 16-bit digits by 32-bit ones, which is exact in doubles.
    """
    terms = []
    for generator in generators:
        state, increment = (generator.state["state"][key] for key in ("state", "inc"))
        first_change = state * (PCG64_MULTIPLIER - 1) + increment
        terms += [*(first_change << shift for shift in range(0, 128, 16)), state]
    factors = _digits(terms, "<u4").to(device, non_blocking=True).view(len(generators), -1, 4)
    first, second, third, fourth = (factors.mT @ _geometric_sums(size, device)).long().unbind(1)
    carry = (second + (first >> 32)) >> 32
    return third + (fourth << 32) + carry, first + (second << 32)


@cache
def _geometric_sums(size: int, device: torch.device) -> Tensor:
    """Returns [9, size]: the eight digits of each sum, and then a 1 that multiplies the state."""
    sums = [1]
    while len(sums) < size:
        sums.append((sums[-1] * PCG64_MULTIPLIER + 1) % MODULUS)
    return torch.cat([_digits(sums, "<u2").T, torch.ones(1, size)]).to(device)


def _digits(numbers: Sequence[int], digit_type: str) -> Tensor:
    """Returns the digits of each number's low 128 bits as doubles, least significant first."""
    data = b"".join((number % MODULUS).to_bytes(16, "little") for number in numbers)
    return torch.from_numpy(np.frombuffer(data, digit_type).astype(float)).view(len(numbers), -1)
