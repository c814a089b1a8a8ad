"""Every problem's numba variant against its own reference, on each class of shape. None may be under 0.9×.

    python benchmarks/classes.py [PROBLEM...] [--threads N...] [--seed S]

The sizes within a class are drawn, so another seed gives shapes that nothing was tuned on. Each cell is a shape and
kbench's speed over the reference's. A ratio under the target is measured again, for longer.
"""

import random
import sys
from math import isqrt
from statistics import geometric_mean

from sidebyside import race
from tables import command_line, conclude

from kbench.kernels import catalog

TARGET = 0.9
REALS = [",dtype=float32", ",dtype=float64"]
# The sides, the least and greatest of a middling side, a huge one, and the endings that complete a shape.
FAMILIES = {
    **dict.fromkeys(["copy", "swap", "scal", "axpy", "dot", "nrm2", "asum", "iamax"], (1, 50, 10**6, 10**7, REALS)),
    **dict.fromkeys(["gemv", "ger"], (2, 20, 1500, 3500, REALS)),
    "gemm": (3, 20, 600, 1400, REALS),
    "syrk": (2, 20, 700, 1700, REALS),
    "qgemm": (3, 20, 600, 1400, [",out=uint8", ",out=int32"]),
    "transpose": (2, 20, 1500, 2500, ["x1", "x3", "x8", "x40"]),
    "conv2d": (4, 8, 80, 130, ["x3x1", "x1x2"]),
    "depthwise": (3, 8, 128, 200, ["x3x1", "x5x2"]),
}


def classes(rng, count, least, most, huge):
    """The name and the sides of one shape from each class."""

    def between(low, high):
        return round(low * (high / low) ** rng.random())

    def prime(side):
        return next(n for n in range(side, 2 * side) if all(n % factor for factor in range(2, isqrt(n) + 1)))

    yield "one", [1] * count
    yield "tiny", [between(2, least) for _ in range(count)]
    for axis in range(count if count > 1 else 0):
        yield f"flat {axis}", [between(1, 8) if i == axis else between(most // 2, 2 * most) for i in range(count)]
        yield f"long {axis}", [between(4 * most, 20 * most) if i == axis else between(1, least) for i in range(count)]
    middle = isqrt(least * most)
    for size, bounds in (("small", (least, middle)), ("large", (middle, most))):
        yield f"{size} odd", [between(*bounds) | 1 for _ in range(count)]
        yield f"{size} prime", [prime(between(*bounds)) for _ in range(count)]
        yield f"{size} 2^n", [1 << between(*bounds).bit_length() for _ in range(count)]
    yield "huge", [between(huge, huge * 5 // 4) for _ in range(count)]


def measure(problem, shape, threads):
    entries = [(f"{problem}/numba", {"threads": threads}), f"{problem}/reference"]
    if problem != "transpose":  # whose reference has one thread
        entries[1] = entries[1], {"threads": threads}
    for rounds, slice_s in ((3, 0.002), (9, 0.01)):
        (_, ours_ns), (_, theirs_ns) = race(entries, rounds, slice_s, shape=shape)
        if theirs_ns >= TARGET * ours_ns:
            break
    return theirs_ns / ours_ns


def main():
    parser = command_line(__doc__)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=", ".join(FAMILIES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if strays := set(arguments.problems) - set(FAMILIES):
        parser.error(f"unknown problem {strays.pop()!r}")

    verdicts = []
    for problem in arguments.problems or catalog.names():
        *family, endings = FAMILIES[problem]
        rng, ratios = random.Random(f"{problem}{arguments.seed}"), {}
        print(f"\n{problem:46}" + "".join(f"{f'threads={threads}':>12}" for threads in arguments.threads))
        for ending in endings:
            for name, sides in classes(rng, *family):
                shape = "x".join(map(str, sides)) + ending
                row = {(shape, threads): measure(problem, shape, threads) for threads in arguments.threads}
                print(f"{name:14}{shape:32}" + "".join(f"{ratio:12.2f}" for ratio in row.values()), flush=True)
                ratios |= row
        shape, threads = worst = min(ratios, key=ratios.get)
        mean = geometric_mean(ratios.values())
        verdicts.append(
            (f"{problem}, mean {mean:.2f}; least, at {shape} on {threads} thread(s)", ratios[worst], TARGET)
        )
    return conclude(verdicts)


if __name__ == "__main__":
    sys.exit(main())
