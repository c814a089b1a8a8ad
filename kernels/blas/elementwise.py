"""The template of copy, swap, scal and axpy."""

from collections.abc import Iterator

from .. import simd
from ..simd import Pointer, Value
from ..simd.machine import LINE_BYTES
from ..simd.streaming import fence
from ..simd.traffic import Parts
from .strips import Strip, strips

_UNROLL = 4


def elementwise(n: Value, *vectors: Pointer, streaming: bool = False) -> Iterator[Strip]:
    """The strips of these vectors, shared among threads at line boundaries."""
    dtype = vectors[0].dtype
    for part in Parts(n, LINE_BYTES // dtype.itemsize, n * (len(vectors) * dtype.itemsize)):
        yield from strips(part.start, part.stop, simd.host().lanes(dtype), _UNROLL)
        if streaming:
            fence()
