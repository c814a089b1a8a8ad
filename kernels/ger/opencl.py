"""ger's OpenCL variants."""

from ..blas.opencl import CPU, Style, for_both
from ..cl import cpu_tile
from ..cl.macros import ceil_div
from ..declare import Problem
from ..device import Device
from ..variants import OpenCLVariant


def declare(ger: Problem) -> None:
    def declare_style(style: Style) -> OpenCLVariant:
        def grid(device: Device, dtype: str, m: int, n: int, RUN: int, ROWS: int) -> tuple[int, int]:
            return style.items(device, dtype, n, RUN), ceil_div(m, ROWS)

        def prefer(device: Device, m: int) -> tuple[int, ...]:
            return cpu_tile.workgroup(device, (1, ceil_div(m, 4)), (1, 64)) if style is CPU else (32, 8)

        return ger.opencl(
            f"opencl_{style.kind}",
            file="ger.cl",
            kernel="ger",
            grid=grid,
            params={"RUN": style.runs, "ROWS": [4, 1, 16]},
            options=lambda device, dtype, n: style.options(device, dtype, n),
            padded=True,
            prefer=prefer,
        )

    for_both(ger, declare_style)
