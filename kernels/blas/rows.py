"""The template of gemv and ger: a matrix's rows, a few at a time, shared among threads."""

from collections.abc import Iterator

from .. import simd
from ..simd import Value
from ..simd.traffic import Parts


def row_groups(m: Value, row_bytes: Value, most: int) -> Iterator[tuple[Value, int]]:
    """The first row and the height of each group. Heights are `most`, a power of two, and then ever less."""
    for part in Parts(m, 1, m * row_bytes):
        start, stop = part.start, part.stop
        count = stop - start
        with simd.loop(start, stop - (count & most - 1), most) as row:
            yield row, most
        height = most
        while height := height // 2:
            with simd.when((count & height) > 0):
                yield stop - (count & 2 * height - 1), height
