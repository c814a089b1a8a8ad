from typing import Any

import numpy as np

from ..case import Case, Out
from ..declare import problem
from ..launch import Scratch

PATTERNS = {"read": 2, "copy": 2, "stream": 2, "accumulate": 3, "update": 4}
"""The words that each reads or writes, for one word of x."""
_ITEM_WORDS = 16
_GAP_WORDS = 4096
"""After each row. Without it, a core that prefetches past its part takes lines from the core that writes the next."""


@problem(parts=1, kib=16, passes=1, pattern=tuple(PATTERNS), memory=lambda parts, kib: 4 * parts * kib << 10)
def _roof_traffic(rng: np.random.Generator, parts: int, kib: int, passes: int, pattern: str) -> Case:
    """A part is a row of x and a row of y, with `kib` KiB in use between them. Every pass shows in the answer."""
    words = kib * 128
    x, y = (np.resize(rng.integers(0, 1 << 32, 4099, np.uint32), (parts, words + _GAP_WORDS)) for _ in "xy")
    used = np.s_[:, :words]
    expect: dict[str, Any] = {}
    if pattern == "read":
        expect["total"] = passes * sum(int(each[used].sum(dtype=np.uint32)) for each in (x, y)) % 2**32
    elif pattern == "update":
        for name, array in (("x", x), ("y", y)):
            expect[name] = array.copy()
            expect[name][used] += passes
    else:
        expect["y"] = y.copy()
        expect["y"][used] = y[used] + passes * x[used] if pattern == "accumulate" else x[used] + (passes - 1)
    numbers = {"pattern": list(PATTERNS).index(pattern), "passes": passes, "words": words}
    args = {name: np.int32(number) for name, number in numbers.items()}
    return Case(
        args={**args, "x": x, "y": y, "total": Out(1, np.uint32, fill=0)},
        expect=expect,
        bytes=PATTERNS[pattern] * passes * x[used].nbytes,
    )


@_roof_traffic.numba(name="numba", threaded=True, scratch=lambda parts: [Scratch(parts, np.uint32)])
def _host() -> Any:
    from .kernel import kernel

    return kernel


_roof_traffic.opencl(
    "opencl",
    file="traffic.cl",
    kernel="traffic",
    grid=lambda kib: kib * 128 // _ITEM_WORDS,
    # A second pass of writes would race with other workgroups, or find its own words in registers.
    where=lambda parts, pattern, passes: parts == 1 and pattern != "stream" and (pattern == "read" or passes == 1),
    options=[f"-DRUN={_ITEM_WORDS // 4}", *(f"-D{name.upper()}={number}" for number, name in enumerate(PATTERNS))],
    prefer=(256,),
)
