import numpy as np

from ..blas import host, opencl
from ..blas.operands import DTYPES, signed, vectors
from ..caches import streaming_bytes
from ..case import Case, Out
from ..cl.macros import SIZES, define
from ..declare import problem


@problem(n=1 << 22, dtype=DTYPES, memory=vectors(5))
def copy(rng: np.random.Generator, n: int, dtype: str) -> Case:
    x = signed(rng, n, dtype)
    return Case(args={"n": np.int32(n), "x": x, "y": Out(n, dtype)}, expect={"y": x}, bytes=2 * x.nbytes, rtol=0)


host.declare(copy)
opencl.elementwise(copy, lambda n, dtype: define(STREAM=2 * n * SIZES[dtype] > streaming_bytes()))
