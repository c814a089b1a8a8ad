"""out = 2x + y, three ways. Try `kbench-tui examples/saxpy.py`, then edit and save."""

import numba
import numpy as np

import kbench


@kbench.problem(n=1 << 20)
def saxpy(rng, n):
    x, y = rng.random((2, n), np.float32)
    return kbench.Case(
        args={"n": np.int32(n), "x": x, "y": y, "out": kbench.Out(n, np.float32)},
        expect={"out": 2 * x + y},
        flops=2 * n,
        bytes=12 * n,
    )


@saxpy.numba(params={"block": [256, 4096]})
@numba.njit
def blocked(n, x, y, out, block):
    for start in range(0, n, block):
        for i in range(start, min(n, start + block)):
            out[i] = 2 * x[i] + y[i]


saxpy.opencl(
    "gpu",
    file="saxpy.cl",
    kernel="saxpy",
    grid=lambda n, WPT: (n // WPT,),
    params={"WPT": [1, 2, 4]},
    where=lambda n, WPT: n % WPT == 0,
)


@saxpy.reference
def with_numpy(n, x, y, out):
    np.add(2 * x, y, out=out)
