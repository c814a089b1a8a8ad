"""Where a transpose's elements lie, in bytes."""

from dataclasses import dataclass

_LARGEST = 2**31 - 1


@dataclass(frozen=True)
class Matrix:
    rows: int
    columns: int
    size: int
    """Of one element."""
    row_stride: int
    element_stride: int

    @property
    def row_bytes(self) -> int:
        """From the start of a row's first element to the end of its last."""
        return (self.columns - 1) * self.element_stride + self.size

    @property
    def bytes(self) -> int:
        return (self.rows - 1) * self.row_stride + self.row_bytes

    @property
    def packed(self) -> bool:
        """Whether a row has no gaps."""
        return self.element_stride == self.size

    @property
    def dense(self) -> bool:
        """Whether there are no gaps at all."""
        return self.packed and self.row_stride == self.row_bytes


@dataclass(frozen=True)
class Layout:
    source: Matrix
    target: Matrix


def layout(
    height: int,
    width: int,
    element_size: int,
    in_row_stride: int | None = None,
    out_row_stride: int | None = None,
    in_element_stride: int | None = None,
    out_element_stride: int | None = None,
    **_: object,
) -> Layout:
    """Fills in the strides that are left out, and refuses any that make elements or rows overlap."""
    if max(height, width, element_size) > _LARGEST:
        raise ValueError(f"height, width and element_size can be at most {_LARGEST}")
    return Layout(
        _matrix("in", height, width, element_size, in_row_stride, in_element_stride),
        _matrix("out", width, height, element_size, out_row_stride, out_element_stride),
    )


def _matrix(side: str, rows: int, columns: int, size: int, row_stride: int | None, step: int | None) -> Matrix:
    step = size if step is None else step
    if step < size:
        raise ValueError(f"{side}_element_stride={step} makes elements overlap: it must be at least {size} bytes")
    if row_stride is None or rows == 1:
        row_stride = columns * step
    matrix = Matrix(rows, columns, size, row_stride, step)
    if row_stride < matrix.row_bytes:
        raise ValueError(
            f"{side}_row_stride={row_stride} makes rows overlap: it must be at least {matrix.row_bytes} bytes"
        )
    return matrix


def floor_power(count: int) -> int:
    """The largest power of two that is not above the count."""
    return 1 << count.bit_length() - 1


def room(size: int) -> int:
    """The bytes of the least SIMD lane that holds an element."""
    return floor_power(2 * size - 1)
