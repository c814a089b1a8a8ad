"""The host's side of gpu_tile.h. A workgroup's tile is its shape times each work-item's MR x NR block."""

from dataclasses import dataclass

from ..device import Device
from ..variants import Params
from .macros import SIZES, define, vector

PARAMS: Params = {"MR": [8, 4, 16], "NR": [4, 8], "KT": [16, 8, 32]}
"""Rows and columns of a work-item's block, and the depth of a slab in local memory."""

WORKGROUP = (16, 8)
"""With the default block, a tile of 64 x 64."""

_REGISTER_FILE_BYTES = 256 << 10  # the most that any GPU gives one workgroup


@dataclass(frozen=True)
class Tile:
    """The workgroup's last axis runs across the tile if it has three, and else its first."""

    workgroup: tuple[int, ...]
    MR: int
    NR: int
    KT: int
    dtype: str

    @property
    def lanes(self) -> tuple[int, int]:
        x, y, *z = self.workgroup
        return (x * y, z[0]) if z else (y, x)

    @property
    def shape(self) -> tuple[int, int]:
        down, across = self.lanes
        return down * self.MR, across * self.NR

    def fits(self, device: Device) -> bool:
        rows, columns = self.shape
        size = SIZES[self.dtype]
        slabs = self.KT * (rows + columns + 8) * size
        return slabs <= device.local_bytes and rows * columns * size <= _REGISTER_FILE_BYTES

    def options(self, *row_lengths: int) -> list[str]:
        (down, across), (rows, columns), (x, y, z) = self.lanes, self.shape, (*self.workgroup, 1)[:3]
        aligned = all(length % 4 == 0 for length in row_lengths)
        return [
            *vector(self.dtype, 4),
            *define(LANES_M=down, LANES_N=across, TILE_M=rows, TILE_N=columns, ALIGNED=aligned),
            *define(GROUP_X=x, GROUP_Y=y, GROUP_Z=z),
        ]
