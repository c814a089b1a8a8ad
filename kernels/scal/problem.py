import numpy as np

from ..blas import host, opencl
from ..blas.operands import ALPHA, DTYPES, signed, vectors
from ..case import Case
from ..declare import problem


@problem(n=1 << 22, dtype=DTYPES, memory=vectors(5))
def scal(rng: np.random.Generator, n: int, dtype: str) -> Case:
    x = signed(rng, n, dtype)
    alpha = x.dtype.type(ALPHA)
    return Case(
        args={"n": np.int32(n), "alpha": alpha, "x": x},
        expect={"x": alpha * x},
        flops=n,
        bytes=2 * x.nbytes,
        headline="gbps",
    )


host.declare(scal)
opencl.elementwise(scal)
