"""Kernels of known cost, for the benchmarks of kbench itself."""

import numba
import numpy as np

import kbench


@kbench.problem()
def nothing(rng):
    return kbench.Case({})


@nothing.numba()
@numba.njit
def empty():
    pass


@kbench.problem(steps=1000)
def chain(rng, steps):
    """Dependent arithmetic in 64 independent lanes: its time is proportional to `steps` and touches no memory."""
    return kbench.Case({"steps": steps, "x": rng.random(64), "out": kbench.Out(64, np.float64)}, flops=128 * steps)


@numba.njit(inline="always")
def settle(value, steps):
    for _ in range(steps):
        value = value * 0.999 + 0.001
    return value


@chain.numba(params={"extra_percent": [0, 3]})
@numba.njit
def serial(steps, x, out, extra_percent):
    out[0] = settle(x[0], steps + steps * extra_percent // 100)


@chain.numba(scratch=lambda threads: [kbench.Scratch(threads, np.int8)])
@numba.njit(parallel=True)
def threaded(steps, x, out, threads):
    for lane in numba.prange(len(threads)):
        out[lane % 64] = settle(x[lane % 64], steps)
