"""The C library's memcpy, on as many threads as a transpose has: the limit that benchmarks/transpose.py aims at."""

import numba
import numpy as np

import kbench
from kbench.kernels import simd
from kbench.kernels.simd.streaming import copy_bytes
from kbench.kernels.simd.traffic import Parts


@kbench.problem(n=1 << 20)
def memcpy(rng, n):
    source = np.frombuffer(rng.bytes(n), np.uint8)
    return kbench.Case({"n": n, "source": source, "target": kbench.Out(n, np.uint8)}, {"target": source}, bytes=2 * n)


@simd.staged
def _copy(n, source, target):
    for part in Parts(n, 4096, 2 * n):
        copy_bytes(target + part.start, source + part.start, part.stop - part.start)


@memcpy.numba(threaded=True)
@numba.njit
def libc(n, source, target):
    _copy(n, source, target)
