"""conv2d on the shared micro-kernel, as a product of pixels × taps by taps × cout.

The left operand is never built. Each row of a window is one run of memory in the padded image, so the micro-kernel
reads a pixel's taps there, as `kernel` segments.
"""

from typing import Any

import numpy as np

from .. import simd
from ..blas.operands import Array
from ..launch import Packed, Scratch
from ..matmul.pack import Panels
from ..matmul.split import rectangles
from ..matmul.sweep import Span, even, pieces, strips, sweep
from ..matmul.tile import MAX_ROWS, Matrix, Strip, Tiling
from ..simd import Pointer, Value
from ..window.axis import axis

_TILING = Tiling(np.dtype(np.float32))
_COPIED_PER_THREAD = 1 << 15


def scratch(height: int, width: int, cin: int, kernel: int) -> list[Scratch | Packed]:
    """The packed weights, and room for the padded image, whose borders are never written and so stay zero."""
    return [Packed(_pack), Scratch((height + kernel) * (width + kernel) * cin if kernel > 1 else 1, np.float32)]


def _pack(weights: Array, cout: int) -> Array:
    taps = np.pad(weights.reshape(-1, cout), ((0, 0), (0, -cout % _TILING.lanes)))
    return np.concatenate([taps[:, j : j + _TILING.columns].ravel() for j in range(0, cout, _TILING.columns)])


def _copy(source: Matrix, rows: Value, target: Matrix) -> None:
    lanes, length = _TILING.lanes, source.stride
    tasks = simd.minimum(simd.thread_count(), rows * length // _COPIED_PER_THREAD + 1)
    with simd.parallel(tasks) as task, simd.loop(*simd.share(rows, task, tasks)) as row:
        whole, tail = length & -lanes, simd.first(length & (lanes - 1), lanes)
        with simd.loop(0, whole, lanes) as i:
            target.at(row, i).store(source.at(row, i).load(lanes))
        target.at(row, whole).store(source.at(row, whole).load(lanes, tail), tail)


@simd.staged
def _convolve(
    height: Value,
    width: Value,
    cin: Value,
    cout: Value,
    kernel: Value,
    stride: Value,
    x: Pointer,
    y: Pointer,
    weights: Pointer,
    room: Pointer,
) -> None:
    down, across = axis(height, kernel, stride), axis(width, kernel, stride)
    padded, needs_padding = Matrix(room, across.padded * cin), (down.padded > height) | (across.padded > width)
    with simd.when(needs_padding):
        _copy(Matrix(x, width * cin), height, padded.beyond(down.before, across.before * cin))
    image = padded.where(needs_padding, Matrix(x, width * cin))

    # A block of weights fills up to a quarter of the L2 cache, with whole segments if it can.
    segment, taps = kernel * cin, kernel * kernel * cin
    capacity = simd.host().l2_bytes // 4 // (4 * _TILING.columns)
    segments, depth = simd.minimum(simd.maximum(capacity // segment, 1), kernel), even(segment, capacity)
    block_width = simd.maximum(capacity // (segments * simd.minimum(segment, depth)), 1) * _TILING.columns
    zero, pixels = simd.constant(0), down.outputs * across.outputs
    with (
        rectangles(_TILING, pixels, cout, taps, simd.thread_count(), unit=_TILING.columns) as (_, rows, share),
        pieces(share, even(share.size, block_width, _TILING.columns)) as columns,
        pieces(Span(zero, kernel), segments) as window,
        pieces(Span(zero, segment), depth) as depths,
    ):
        first_tap = window.start * segment + depths.start
        offsets = simd.stack(MAX_ROWS, np.int64)
        left = Strip(image.at(window.start, depths.start), offsets, depths.size, window.size, image.stride)
        row, column = simd.Variable(rows.start // across.outputs), simd.Variable(rows.start % across.outputs)

        def right(j: Span) -> Matrix:
            return Panels(_TILING, weights, taps, Span(zero, cout)).panel(j).beyond(first_tap, 0)

        with strips(_TILING, rows, columns) as i:
            with simd.loop(0, i.size) as r:
                offsets[r] = (row * image.stride + column * cin) * stride
                wraps = column + 1 == across.outputs
                row.set(row + wraps.astype(np.int64))
                column.set(simd.select(wraps, 0, column + 1))
            sweep(_TILING, i, columns, left, right, Matrix(y, cout), first_tap > 0)


def build() -> Any:
    @simd.kernel
    def conv2d(height, width, cin, cout, kernel, stride, x, weights, y, packed, room):  # type: ignore[no-untyped-def]
        _convolve(height, width, cin, cout, kernel, stride, x, y, packed, room)

    return conv2d
