"""Runs staged code on numba's thread pool, without the compile time and the scheduling of a `prange`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from .control import branch, loop, when
from .maths import call, ceil_div, maximum, minimum
from .pointer import Pointer, stack
from .scope import BYTE_POINTER, Scope, builder, current, declare, entered, new_function, reach
from .value import Int, Value, constant, unify

CAPTURES = 64


def thread_count() -> Value:
    """What `numba.get_num_threads()` answers."""
    return call("get_num_threads", np.int32, 1).astype(np.int64)


def share(total: Int, part: Int, parts: Int, unit: Int = 1) -> tuple[Value, Value]:
    """The start and stop of one of `parts` near-equal pieces of range(total), cut at multiples of `unit`."""
    (whole,) = unify(total)
    units = ceil_div(whole, unit)
    return minimum(units * part // parts * unit, whole), minimum(units * (part + 1) // parts * unit, whole)


@contextmanager
def parallel(tasks: Int) -> Iterator[Value]:
    """Run the block once for each task number below `tasks`, on the pool, and wait for all of them.

    A single task runs on the calling thread and costs a function call. The block may use the scalars, pointers and
    variables around it, but not vectors. Tasks may run one after another, so none may wait for another.
    """
    outer = current()
    (count,) = unify(tasks)
    slots = stack(CAPTURES, np.int64)
    captured: dict[int, Any] = {}

    def capture(value: Any, owner: Scope) -> Any:
        if id(value) not in captured:
            if len(captured) == CAPTURES or isinstance(value.type, ir.VectorType):
                raise TypeError(f"a parallel block can use up to {CAPTURES} scalars and pointers from outside")
            with entered(outer):
                builder().store(reach(value, owner), _slot(slots.ir, len(captured), value))
            with builder().goto_entry_block():
                captured[id(value)] = builder().load(_slot(task.args[3], len(captured), value))
        return captured[id(value)]

    # The pool takes a generalised ufunc's inner loop: (char **args, intp *dimensions, intp *steps, void *data).
    # It hands each thread a stretch of one array; with address 0 and step 1, that address is a task number.
    with new_function("task", [BYTE_POINTER] * 4) as task:
        current().capture = capture
        start = Pointer(task.args[0], np.int64)[0]
        with loop(start, minimum(start + Pointer(task.args[1], np.int64)[0], count)) as number:
            yield number

    words = stack(3, np.int64)
    words[0], words[1], words[2] = 0, 1, 1
    arguments = [builder().bitcast(each.ir, BYTE_POINTER) for each in (words, words + 1, words + 2, slots)]
    with when(count > 0):
        for alone in branch(count == 1):
            if alone:
                builder().call(task, arguments)
                continue
            # Always the whole team: OpenMP would end the threads left out, and their successors are not pinned.
            threads = thread_count()
            words[1] = maximum(count, threads)
            arguments = [builder().bitcast(task, BYTE_POINTER), *arguments, constant(0).ir, constant(1).ir, threads.ir]
            builder().call(declare("numba_parallel_for", ir.VoidType(), [each.type for each in arguments]), arguments)


def _slot(slots: Any, index: int, value: Any) -> Any:
    words = builder().bitcast(slots, ir.IntType(64).as_pointer())
    return builder().bitcast(builder().gep(words, [constant(index).ir]), value.type.as_pointer())
