import numba
import numpy as np
import pytest

from kbench.kernels import simd


@simd.staged
def scale(n, alpha, x, tasks):
    lanes = simd.host().lanes(x.dtype)
    with simd.parallel(tasks) as task:
        start, stop = simd.share(n, task, tasks, lanes)
        with simd.loop(start, stop, lanes) as i:
            live = simd.first(stop - i, lanes)
            (x + i).prefetch()
            (x + i).store((x + i).load(lanes, live) * alpha.astype(x.dtype), live)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_every_task_runs_once_and_masks_stop_at_the_end(dtype):
    @simd.kernel
    def kernel(n, alpha, x, tasks):
        scale(n, alpha, x, tasks)

    threads = numba.get_num_threads()
    for tasks in (1, 2, 7):
        for n in (0, 1, 63, 1000):
            x = np.ones(1100, dtype)
            kernel(n, dtype(3), x, tasks)
            assert x.tolist() == [3] * n + [1] * (1100 - n)
    assert numba.get_num_threads() == threads


@simd.routine
def fold(operation, x, out):
    total = simd.Variable(abs(x.load(4)))
    with simd.loop(4, 12, 4) as i:
        both = total, abs((x + i).load(4))
        total.set(simd.fma(both[0], 1, both[1]) if operation == "add" else simd.maximum(*both))
    out[0] = simd.reduce(total, operation)


@simd.staged
def summarise(x, out, operation):
    fold(operation, x, out)
    fold("max", x, out + 1)
    for case in simd.switch(x.shape[0], [11, 12]):
        out[2] = case
    for holds in simd.branch(x.load(4)[1] < -5):
        out[3] = simd.sqrt(x[11]) if holds else -1


def test_routines_variables_and_branches():
    x, out = np.arange(-7.0, 5), np.zeros(4)
    numba.njit(lambda x, out: summarise(x, out, "add"))(x, out)
    assert out.tolist() == [38, 7, 12, 2]


@simd.staged
def confused(x):
    if x[0] > 0:
        x[0] = 0


def test_a_python_if_on_a_run_time_value_is_refused():
    with pytest.raises(TypeError, match=r"use simd\.when"):
        numba.njit(lambda x: confused(x))(np.zeros(1))
