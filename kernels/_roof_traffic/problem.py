from typing import Any

import numpy as np

from ..case import Case, Out
from ..declare import problem
from ..launch import Scratch

PATTERNS = {"read": 2, "copy": 2, "stream": 2, "accumulate": 3, "update": 4}
"""The words that each reads or writes, for one word of x."""
_ITEM_WORDS = 16


@problem(kib=16, passes=1, pattern=tuple(PATTERNS), memory=lambda kib: 4 * kib << 10)
def _roof_traffic(rng: np.random.Generator, kib: int, passes: int, pattern: str) -> Case:
    """x and y take `kib` KiB between them. Every pass leaves its mark on the answer."""
    words = kib * 128
    x, y = (np.resize(rng.integers(0, 1 << 32, 4099, np.uint32), words) for _ in "xy")
    args: dict[str, Any] = {"pattern": np.int32(list(PATTERNS).index(pattern)), "passes": np.int32(passes)}
    args |= {"x": x, "y": y, "total": Out(1, np.uint32, fill=0)}
    expect: dict[str, Any]
    if pattern == "read":
        expect = {"total": np.uint32(passes * (int(x.sum(dtype=np.uint32)) + int(y.sum(dtype=np.uint32))) % 2**32)}
    elif pattern == "accumulate":
        expect = {"y": y + passes * x}
    elif pattern == "update":
        expect = {"x": x + passes, "y": y + passes}
    else:
        args["y"], expect = Out(words, np.uint32), {"y": x + (passes - 1)}
    return Case(args=args, expect=expect, bytes=PATTERNS[pattern] * passes * x.nbytes)


@_roof_traffic.numba(name="numba", threaded=True, scratch=lambda threads: [Scratch(threads, np.uint32)])
def _host() -> Any:
    from .kernel import kernel

    return kernel


_roof_traffic.opencl(
    "opencl",
    file="traffic.cl",
    kernel="traffic",
    grid=lambda kib: kib * 128 // _ITEM_WORDS,
    # A work-item that came back to its own words would find them in its registers.
    where=lambda pattern, passes: pattern == "read" or (pattern != "stream" and passes == 1),
    options=[f"-DRUN={_ITEM_WORDS // 4}", *(f"-D{name.upper()}={number}" for number, name in enumerate(PATTERNS))],
    prefer=(256,),
)
