"""A five-point stencil: a factory with a compile-time tile, a parallel kernel, and OpenCL with a 2-D workgroup."""

import numba
import numpy as np

import kbench


@kbench.problem(height=1024, width=1024)
def stencil(rng, height, width):
    """Each output is the mean of an input and its four neighbours. The input has a border of one."""
    x = rng.random((height + 2, width + 2), np.float32)
    wide = x.astype(np.float64)
    mean = (wide[1:-1, 1:-1] + wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]) / 5
    return kbench.Case(
        args={"height": np.int32(height), "width": np.int32(width), "x": x, "y": kbench.Out(mean.shape, np.float32)},
        expect={"y": mean},
        bytes=8 * height * width,
        items=height * width,
    )


@numba.njit(inline="always")
def smooth_row(above, here, below, out):
    for j in range(len(out)):
        out[j] = np.float32(0.2) * (here[j + 1] + above[j + 1] + below[j + 1] + here[j] + here[j + 2])


@stencil.numba(params={"rows": [16, 1, 64]})
def banded(rows):  # not jitted, so a factory: `rows` is a constant in the kernel
    @numba.njit(parallel=True)
    def kernel(height, width, x, y):
        for band in numba.prange((height + rows - 1) // rows):
            for i in range(band * rows, min(height, (band + 1) * rows)):
                smooth_row(x[i], x[i + 1], x[i + 2], y[i])

    return kernel


stencil.opencl(
    "opencl",
    file="stencil.cl",
    kernel="stencil",
    grid=lambda height, width, ROWS: (width, -(-height // ROWS)),
    params={"ROWS": [1, 2, 4]},
    options=["-cl-mad-enable"],
    padded=True,
)
