"""The host's side of gpu_tile.h. A workgroup's tile is its shape times each work-item's MR x NR block."""

from ..device import Device
from ..variants import Params
from .macros import SIZES, define, vector

PARAMS: Params = {"MR": [8, 4, 16], "NR": [4, 8], "KT": [16, 8, 32]}
"""Rows and columns of a work-item's block, and the depth of a slab in local memory."""

WORKGROUP = (16, 8)
"""With the default block, a tile of 64 x 64."""

_REGISTER_FILE_BYTES = 256 << 10  # a workgroup's share on the largest GPUs
_ITEM_REGISTERS = 256


def fits(device: Device, dtype: str, workgroup: tuple[int, ...], MR: int, NR: int, KT: int) -> bool:
    """Whether the slabs fit local memory, the tile a register file, and each share of a slab a work-item."""
    down, across = _lanes(workgroup)
    rows, columns, size = down * MR, across * NR, SIZES[dtype]
    return (
        KT * (rows + columns + 8) * size <= device.local_bytes
        and rows * columns * size <= _REGISTER_FILE_BYTES
        and KT * (rows + columns) <= _ITEM_REGISTERS * down * across
    )


def fits_words(device: Device, workgroup: tuple[int, ...], MR: int, NR: int, KT: int) -> bool:
    """`fits`, for a problem whose tiles always hold four-byte elements."""
    return fits(device, "float32", workgroup, MR, NR, KT)


def options(dtype: str, workgroup: tuple[int, ...], MR: int, NR: int, row_lengths: tuple[int, ...]) -> list[str]:
    (down, across), (x, y, z) = _lanes(workgroup), (*workgroup, 1)[:3]
    return [
        *vector(dtype, 4, aligned=all(length % 4 == 0 for length in row_lengths)),
        *define(LANES_M=down, LANES_N=across, TILE_M=down * MR, TILE_N=across * NR, GROUP_X=x, GROUP_Y=y, GROUP_Z=z),
    ]


def _lanes(workgroup: tuple[int, ...]) -> tuple[int, int]:
    """Work-items down the tile and across it. Across is axis 0 of a matrix's grid, and axis 2 of an image's."""
    x, y, *z = workgroup
    return (x * y, z[0]) if z else (y, x)
