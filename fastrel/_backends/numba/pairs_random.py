"""The node-pair kernel's random draws: the same streams as csrc/core/random.h and math/pairs_steppers.h."""

import math

import numpy as np

from fastrel._jit import jit

FOR_NODE, FOR_ARRIVAL, FOR_STRENGTH, FOR_PRIOR, FOR_BATCH, FOR_MEMBERSHIP = range(6)
_WORD = 0xFFFFFFFF

kernel = jit(fastmath={"reassoc", "contract"}, error_model="numpy")


@jit(signature="UniTuple(int64, 4)(int64, int64, int64, int64, int64)")
def philox(key: int, c0: int, c1: int, c2: int, c3: int) -> tuple[int, int, int, int]:
    """Philox4x32-10."""
    key0, key1 = key & _WORD, (key >> 32) & _WORD
    for _ in range(10):
        first, second = np.uint64(c0) * np.uint64(0xD2511F53), np.uint64(c2) * np.uint64(0xCD9E8D57)
        c0, c1 = (int(np.int64(second)) >> 32 ^ c1 ^ key0) & _WORD, int(np.int64(second)) & _WORD
        c2, c3 = (int(np.int64(first)) >> 32 ^ c3 ^ key1) & _WORD, int(np.int64(first)) & _WORD
        key0, key1 = key0 + 0x9E3779B9, key1 + 0xBB67AE85
    return c0, c1, c2, c3


@kernel
def uniform(word: int) -> float:
    return ((word >> 9) + 0.5) / 2**23


@kernel
def normals(words: tuple[int, int, int, int]) -> tuple[float, float]:
    radius, angle = math.sqrt(-2 * math.log(uniform(words[0]))), 2 * math.pi * (uniform(words[1]) - 0.5)
    return radius * math.cos(angle), radius * math.sin(angle)


@kernel
def noncentral_gamma(shape: float, wait: float, key: int, group: int, node: int, step: int) -> float:
    """Gamma(shape + Poisson(λ)), given wait = E - λ for an exponential E."""
    shape += 0.5 if wait < 0 else 0.0
    centre = shape + 2 / 3
    for attempt in range(32):
        words = philox(key, group, node, FOR_MEMBERSHIP + attempt, step)
        normal, other = normals(words)
        cube = max(1 + normal / math.sqrt(9 * centre), 1e-10) ** 3
        if math.log(uniform(words[2])) < normal**2 / 2 + centre * (1 - cube + math.log(cube)):
            if wait >= 0:
                return centre * cube * math.exp(-wait / shape)
            return centre * cube * uniform(words[3]) ** (1 / shape) + (other / 2**0.5 + math.sqrt(-wait)) ** 2
    return 0.0


@kernel
def langevin(size: float, gradient: float, damping: float, normal: float) -> float:
    return min(
        max((size * gradient + math.sqrt(2 * size) * normal) / (1 + size * max(damping, 0.0)), -2.0), 2.0
    )
