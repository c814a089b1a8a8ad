"""qgemm's OpenCL variants. In row-major terms the result has n rows and m columns."""

from ..cl import cpu_tile, gpu_tile
from ..cl.cpu_tile import Size
from ..cl.macros import ceil_div, define
from ..declare import Problem
from ..device import Device
from ..launch import Launch, Scratch

_WORD = "uint32"
_THIN = 3  # rows of rhs, up to which packing lhs costs more than it saves


def declare(qgemm: Problem) -> None:
    cpu = qgemm.opencl(
        "opencl_cpu",
        file="cpu.cl",
        launches=_cpu_launches,
        params=cpu_tile.PARAMS,
        options=lambda device, m, n, out, MR, NV: cpu_tile.choose(device, _WORD, n, m, MR, NV).options() + _output(out),
        padded=True,
        prefer=lambda device, m, n: cpu_tile.workgroup(
            device, cpu_tile.choose(device, _WORD, n, m).grid(n, m), (16, 4)
        ),
    )
    gpu = qgemm.opencl(
        "opencl_gpu",
        file="gpu.cl",
        kernel="qgemm",
        grid=lambda m, n, MR, NR: (ceil_div(m, NR), ceil_div(n, MR)),
        params=gpu_tile.PARAMS,
        where=gpu_tile.fits_words,
        options=lambda m, k, out, workgroup, MR, NR: (
            gpu_tile.options(_WORD, workgroup, MR, NR, row_lengths=(m, k)) + _output(out)
        ),
        padded=True,
        prefer=gpu_tile.WORKGROUP,
    )
    qgemm.by_device("opencl", cpu=cpu, gpu=gpu)


def _output(out: str) -> list[str]:
    return define(REQUANTISE=out == "uint8")


def _cpu_launches(device: Device, m: int, n: int, k: int, MR: Size, NV: Size) -> list[Launch]:
    tile = cpu_tile.choose(device, _WORD, n, m, MR, NV)
    scaling = ["multiplier", "shift", "result_offset"]
    if n <= _THIN:
        arguments = ["m", "n", "k", "lhs", "rhs", "result", "lhs_offset", "rhs_offset", *scaling]
        return [Launch("thin", (n, ceil_div(m, tile.width)), arguments)]
    grid = tile.grid(n, m)
    panels = Scratch((grid[1], 1 + ceil_div(k, 4 * tile.width) * tile.width, tile.columns), _WORD)
    return [
        Launch("pack", (ceil_div(m, tile.width), 1), ["m", "k", "lhs", panels, "lhs_offset", "rhs_offset"], (1, 1)),
        Launch("qgemm", grid, ["m", "n", "k", panels, "rhs", "result", "lhs_offset", *scaling]),
    ]
