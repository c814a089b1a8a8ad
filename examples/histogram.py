"""A histogram of bytes: an accumulator that kbench zeroes before every call, filled with and without atomics."""

import numba
import numpy as np

import kbench

SOURCE = """
__kernel void count(int n, __global const uchar *x, __global int *counts) {
    __local int own[256];
    for (int bin = get_local_id(0); bin < 256; bin += get_local_size(0))
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(own + x[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = get_local_id(0); bin < 256; bin += get_local_size(0))
        if (own[bin])
            atomic_add(counts + bin, own[bin]);
}
"""


@kbench.problem(n=1 << 20)
def histogram(rng, n):
    x = rng.integers(0, 256, n, np.uint8)
    return kbench.Case(
        args={"n": np.int32(n), "x": x, "counts": kbench.Out(256, np.int32, fill=0)},
        expect={"counts": np.bincount(x, minlength=256)},
        items=n,
    )


histogram.opencl(
    "atomic",
    source=SOURCE,
    kernel="count",
    grid=lambda n, PER_ITEM: (-(-n // PER_ITEM),),
    params={"PER_ITEM": [64, 8]},
    padded=True,
    workgroups=[(64,), (32,), (256,)],
)


@histogram.numba(scratch=lambda threads: [kbench.Scratch((threads, 256), np.int32)])
@numba.njit(parallel=True)
def private(n, x, counts, own):
    for thread in numba.prange(len(own)):
        own[thread] = 0
        for value in x[thread * n // len(own) : (thread + 1) * n // len(own)]:
            own[thread, value] += 1
    for thread in range(len(own)):
        for value in range(256):
            counts[value] += own[thread, value]
