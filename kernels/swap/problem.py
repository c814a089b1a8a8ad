import numpy as np

from ..blas import host, opencl
from ..blas.operands import DTYPES, signed, vectors
from ..case import Case
from ..declare import problem


@problem(n=1 << 22, dtype=DTYPES, memory=vectors(6))
def swap(rng: np.random.Generator, n: int, dtype: str) -> Case:
    x, y = signed(rng, n, dtype), signed(rng, n, dtype)
    return Case(args={"n": np.int32(n), "x": x, "y": y}, expect={"x": y, "y": x}, bytes=4 * x.nbytes, rtol=0)


host.declare(swap)
opencl.elementwise(swap)
