"""Every feature through every front, small and ten times the usual size: python benchmarks/width.py [PART...].

"Timing" is the time inside timed batches, warm-up included, and all the rest is overhead. Each job is run once
beforehand, so that the compilers' disk caches are full. Memory is the peak of the process and its runner together.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from sidebyside import parts, verdict
from terminal import BIN, Terminal

EXAMPLES = Path(__file__).parents[1] / "examples"
STENCIL = f"{EXAMPLES}/stencil.py:stencil/opencl"
# Counts the nanoseconds of every batch that a kbench process receives, whichever front it is.
METERING = """
import atexit, os, sys
if "kbench.engine.runner" not in sys.orig_argv:
    from kbench.engine.supervisor import Supervisor
    settle, total = Supervisor._settle, [0]
    def counting(self, child, reply):
        total[0] += getattr(reply, "elapsed_ns", 0)
        return settle(self, child, reply)
    Supervisor._settle = counting
    atexit.register(lambda: open(os.environ["TIMED"], "w").write(str(total[0])))
"""
# feature, size, the command's words, Python, the app's words and its keys
JOBS = [
    ("run", "small", "run syrk/numba --shape 90", "run('syrk/numba', shape=90)", ("syrk/numba --shape 90 --max-time 1", "")),
    ("run", "large", "run gemm/numba --shape 1100 --max-time 8", "run('gemm/numba', shape=1100, max_time=8)", ("gemm/numba --shape 1100 --max-time 8", "")),
    ("check", "small", f"check {EXAMPLES}/histogram.py:histogram/atomic", f"check('{EXAMPLES}/histogram.py:histogram/atomic')", None),
    ("check", "large", "check gemv", "check('gemv')", None),
    ("tune", "small", f"tune {STENCIL} --shape 200 --budget 10 --fresh", f"tune('{STENCIL}', shape=200, budget=10, fresh=True)", (f"{STENCIL} --shape 200 --budget 10", "2r")),
    ("tune", "large", f"tune {STENCIL} --shape 3300 --budget 100 --strategy random --fresh", f"tune('{STENCIL}', shape=3300, budget=100, strategy='random', fresh=True)", (f"{STENCIL} --shape 3300 --budget 100 --strategy random", "2r")),
    ("pick", "small", f"pick {STENCIL} --shape 77", f"pick('{STENCIL}', shape=77)", None),
    ("pick", "large", f"pick {STENCIL} --shape 7777", f"pick('{STENCIL}', shape=7777)", None),
    ("sweep", "small", "sweep asum/numba --shapes n=100..800", "sweep('asum/numba', 'n=100..800')", ("asum/numba", "3sn=100..800\r")),
    ("sweep", "large", "sweep gemm/numba --shapes 10..600:10", "sweep('gemm/numba', '10..600:10')", ("gemm/numba", "3s10..600:10\r")),
    ("compare", "small", "compare dot/reference dot/numba --shape 999", "compare('dot/reference', 'dot/numba', shape=999)", ("dot/numba --shape 999", "4r")),
    ("compare", "large", "compare gemm/reference gemm/numba --shape 1100 --max-time 8", "compare('gemm/reference', 'gemm/numba', shape=1100, max_time=8)", ("gemm/numba --shape 1100", "4r")),
    ("report", "small", "report dot", "report('dot')", None),
    ("report", "large", "report", "report()", None),
    ("roofline", "", "roofline --fresh", "roofline(fresh=True)", ("gemm/numba", "5r")),
    ("history", "small", "history", "history(limit=30)", None),
    ("export", "large", "history --format csv", "history()", None),
]  # fmt: skip


class Peak(threading.Thread):
    def __init__(self, process):
        super().__init__(daemon=True)
        self._process, self.mib = process, 0
        self.start()

    def run(self):
        try:
            while True:
                family = (self._process, *self._process.children())
                self.mib = max(self.mib, sum(each.memory_info().rss for each in family) >> 20)
                time.sleep(0.2)
        except psutil.Error:
            pass


def headless(*command):
    start = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        peak = Peak(process)
        assert process.wait() == 0, command
    return time.perf_counter() - start, peak.mib


def in_app(words, keys):
    with Terminal("kbench-tui", *words.split()) as app:
        peak = Peak(app.process)
        app.wait("Verified")
        for key in keys:
            app.press(key)
            app.pump(0.15 if key in "2345s" else 0)
        return app.wait("DONE", since=app.started), peak.mib


def features():
    folder, worst = Path(tempfile.mkdtemp()), []
    (folder / "sitecustomize.py").write_text(METERING)
    os.environ.update(PYTHONPATH=str(folder), TIMED=str(folder / "timed"))
    print(f"{'':<15}" + "".join(f"{front:>30}" for front in ("command", "Python", "app")))
    for feature, size, words, python, app in JOBS:
        if feature not in os.environ.get("ONLY", feature):
            continue
        fronts = [
            (headless, BIN / "kbench", *words.split()),
            (headless, sys.executable, "-c", f"import kbench; kbench.{python}"),
        ]
        headless(*fronts[0][1:])
        print(f"{feature:<9}{size:<6}", end="")
        for measure, *arguments in fronts + ([(in_app, *app)] if app else []):
            wall_s, mib = measure(*arguments)
            timed_s = int((folder / "timed").read_text()) / 1e9
            print(f"{f'{wall_s:.1f} s, {timed_s / wall_s:.0%} timing, {mib} MiB':>30}", end="", flush=True)
            worst += [(1 - timed_s / wall_s, f"{feature} {size}")] if wall_s > 5 and timed_s else []
        print()
    del os.environ["PYTHONPATH"]
    return [verdict(f"overhead of the worst job over 5 s ({max(worst)[1]}), %", 100 * max(worst)[0], 20, most=True)]


def start():
    """Against importing the libraries that each needs."""
    held = []
    for words, libraries in (("--help", "click"), ("history", "click, numpy, sqlite3, psutil, platformdirs")):
        ratios = [
            headless(BIN / "kbench", words)[0] / headless(sys.executable, "-c", f"import {libraries}")[0]
            for _ in range(15)
        ]
        held.append(verdict(f"kbench {words} over importing {libraries}", statistics.median(ratios), 1.5, most=True))
    return held


if __name__ == "__main__":
    parts(start, features)
