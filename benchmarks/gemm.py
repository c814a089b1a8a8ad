"""gemm/numba against OpenBLAS, called directly, and against the FMA peak, per measured cycle.

python benchmarks/gemm.py [MxNxK...] [--threads N...] [--dtype DTYPE...]
"""

import sys
from statistics import geometric_mean

from sidebyside import peak_per_cycle, race
from tables import command_line, conclude

SQUARE = ["32", "64", "96", "128", "256", "512", "1024", "2048"]
ODD = ["45", "99", "215", "725", "333x555x777"]
PRIME = ["37", "67", "127", "251", "509", "1021"]
SKINNY = ["32x2048x2048", "2048x32x2048", "2048x2048x32", "64x64x2048", "2048x48x64", "41x1499x307"]
LARGE_FLOPS = 2 * 500**3


def main():
    parser = command_line(__doc__)
    parser.add_argument("shapes", nargs="*", default=SQUARE + ODD + PRIME + SKINNY)
    parser.add_argument("--dtype", nargs="+", default=["float32", "float64"])
    arguments = parser.parse_args()
    peak = peak_per_cycle("float32")

    verdicts = []
    for dtype in arguments.dtype:
        for threads in arguments.threads:
            title = f"{dtype}, {threads} thread(s)"
            print(f"\n{title:24}{'µs':>10}{'GFLOPS':>9}{'OpenBLAS':>10}{'ratio':>8}")
            ratios, shares = [], []
            for shape in arguments.shapes:
                (run, ours_ns), (_, theirs_ns) = race(
                    ["gemm/numba", "gemm/reference"], shape=f"{shape},dtype={dtype}", threads=threads, slice_s=0.01
                )
                flops = 2 * run.shape["m"] * run.shape["n"] * run.shape["k"]
                ratios.append(theirs_ns / ours_ns)
                print(
                    f"{shape:24}{ours_ns / 1e3:10.2f}{flops / ours_ns:9.1f}{flops / theirs_ns:10.1f}{ratios[-1]:8.2f}"
                )
                if dtype == "float32" and flops >= LARGE_FLOPS and run.flops_per_cycle:
                    shares.append(run.flops_per_cycle / (peak * threads))
            verdicts.append((f"{title}: geometric mean over OpenBLAS", geometric_mean(ratios), 1.15))
            verdicts.append((f"{title}: least ratio", min(ratios), 0.9))
            if shares:
                verdicts.append((f"{title}: best large size's share of the FMA peak", max(shares), 0.85))
    return conclude(verdicts)


if __name__ == "__main__":
    sys.exit(main())
