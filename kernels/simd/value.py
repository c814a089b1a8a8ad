"""Run-time scalars and vectors, with Python's operators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from .scope import allocate, builder, current, reach

Operand: TypeAlias = "Value | float"
Int: TypeAlias = "Value | int"
I32 = ir.IntType(32)


def llvm_type(dtype: DTypeLike, lanes: int = 1) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


class Value:
    """A scalar (one lane) or a vector.

    Operands must share a dtype; a Python number takes the other's, and a scalar is broadcast to meet a vector.
    Integers wrap, and `//` and `%` round towards zero, as in C. A comparison gives a bool in every lane.
    """

    def __init__(self, instruction: Any, dtype: DTypeLike) -> None:
        self._instruction = instruction
        self._owner = current()
        self.dtype = np.dtype(dtype)
        self.lanes: int = getattr(instruction.type, "count", 1)

    @property
    def ir(self) -> Any:
        return reach(self._instruction, self._owner)

    @property
    def suffix(self) -> str:
        """The type as the names of LLVM's intrinsics spell it: v16f32."""
        bits = 1 if self.dtype.kind == "b" else 8 * self.dtype.itemsize
        return f"{f'v{self.lanes}' if self.lanes > 1 else ''}{'f' if self.dtype.kind == 'f' else 'i'}{bits}"

    def __bool__(self) -> bool:
        raise TypeError("a run-time value has no truth while compiling: use simd.when or simd.select")

    def __getitem__(self, lane: Int) -> Value:
        index = lane.ir if isinstance(lane, Value) else I32(range(self.lanes)[lane])
        return Value(builder().extract_element(self.ir, index), self.dtype)

    def broadcast(self, lanes: int) -> Value:
        if lanes == self.lanes:
            return self
        if isinstance(scalar := self.ir, ir.Constant):
            return Value(ir.Constant(llvm_type(self.dtype, lanes), [scalar] * lanes), self.dtype)
        empty = ir.Constant(llvm_type(self.dtype, lanes), ir.Undefined)
        one = builder().insert_element(empty, scalar, I32(0))
        return Value(builder().shuffle_vector(one, empty, ir.Constant(ir.VectorType(I32, lanes), None)), self.dtype)

    def astype(self, dtype: DTypeLike) -> Value:
        """Convert each lane. Integers are truncated, or extended as their own signedness says."""
        old, new = self.dtype, np.dtype(dtype)
        if old.kind == "f":
            wider = "fpext" if new.itemsize > old.itemsize else "fptrunc"
            operation = {"f": wider, "i": "fptosi", "u": "fptoui"}[new.kind]
        elif new.kind == "f":
            operation = "sitofp" if old.kind == "i" else "uitofp"
        else:
            operation = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
        return Value(getattr(builder(), operation)(self.ir, llvm_type(new, self.lanes)), new)

    def view(self, dtype: DTypeLike) -> Value:
        """The same bits as lanes of another type."""
        lanes = self.lanes * self.dtype.itemsize // np.dtype(dtype).itemsize
        return Value(builder().bitcast(self.ir, llvm_type(dtype, lanes)), dtype)

    def __abs__(self) -> Value:
        if self.dtype.kind != "f":
            return Value(builder().select((self < 0).ir, (-self).ir, self.ir), self.dtype)
        bits = self.view(f"u{self.dtype.itemsize}")
        return (bits & (1 << 8 * self.dtype.itemsize - 1) - 1).view(self.dtype)

    def __neg__(self) -> Value:
        return Value(builder().fneg(self.ir), self.dtype) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Value:
        return self ^ (1 if self.dtype.kind == "b" else -1)

    def __add__(self, other: Operand) -> Value:
        return _binary(self, other, "fadd", "add", "add")

    def __sub__(self, other: Operand) -> Value:
        return _binary(self, other, "fsub", "sub", "sub")

    def __rsub__(self, other: Operand) -> Value:
        return _binary(other, self, "fsub", "sub", "sub")

    def __mul__(self, other: Operand) -> Value:
        return _binary(self, other, "fmul", "mul", "mul")

    def __truediv__(self, other: Operand) -> Value:
        return _binary(self, other, "fdiv", None, None)

    def __floordiv__(self, other: Operand) -> Value:
        return _binary(self, other, None, "sdiv", "udiv")

    def __rfloordiv__(self, other: Operand) -> Value:
        return _binary(other, self, None, "sdiv", "udiv")

    def __mod__(self, other: Operand) -> Value:
        return _binary(self, other, None, "srem", "urem")

    def __and__(self, other: Operand) -> Value:
        return _binary(self, other, None, "and_", "and_")

    def __or__(self, other: Operand) -> Value:
        return _binary(self, other, None, "or_", "or_")

    def __xor__(self, other: Operand) -> Value:
        return _binary(self, other, None, "xor", "xor")

    def __lshift__(self, other: Operand) -> Value:
        return _binary(self, other, None, "shl", "shl")

    def __rshift__(self, other: Operand) -> Value:
        return _binary(self, other, None, "ashr", "lshr")

    __radd__ = __add__
    __rmul__ = __mul__

    def __lt__(self, other: Operand) -> Value:
        return _compare("<", self, other)

    def __le__(self, other: Operand) -> Value:
        return _compare("<=", self, other)

    def __gt__(self, other: Operand) -> Value:
        return _compare(">", self, other)

    def __ge__(self, other: Operand) -> Value:
        return _compare(">=", self, other)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return _compare("==", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return ~(self == other)


class Variable(Value):
    """A value that `set` can change inside a loop or a branch. Each use reads it afresh; `get` takes a snapshot."""

    def __init__(self, initial: Operand) -> None:
        (value,) = unify(initial)
        super().__init__(allocate(llvm_type(value.dtype, value.lanes)), value.dtype)
        self.lanes = value.lanes
        self.set(value)

    @property
    def ir(self) -> Any:
        return builder().load(super().ir)

    def get(self) -> Value:
        return Value(self.ir, self.dtype)

    def set(self, value: Operand) -> None:
        builder().store(unify(self, value)[1].ir, super().ir)


def constant(number: float | Sequence[float], dtype: DTypeLike = np.int64) -> Value:
    """A scalar, or a vector from a sequence."""
    plain = float if np.dtype(dtype).kind == "f" else int
    if isinstance(number, Sequence):
        return Value(ir.Constant(llvm_type(dtype, len(number)), [plain(lane) for lane in number]), dtype)
    return Value(ir.Constant(llvm_type(dtype), plain(number)), dtype)


def unify(*operands: Operand) -> list[Value]:
    """The operands as values of one dtype and width. Python numbers alone are int64."""
    typed = [operand for operand in operands if isinstance(operand, Value)]
    dtype = typed[0].dtype if typed else np.dtype(np.int64)
    lanes = max((value.lanes for value in typed), default=1)
    if any(value.dtype != dtype or value.lanes not in (1, lanes) for value in typed):
        raise TypeError(f"operands differ: {', '.join(f'{value.lanes} × {value.dtype}' for value in typed)}")
    return [(each if isinstance(each, Value) else constant(each, dtype)).broadcast(lanes) for each in operands]


def _binary(left: Operand, right: Operand, real: str | None, signed: str | None, unsigned: str | None) -> Value:
    a, b = unify(left, right)
    operation = {"f": real, "i": signed}.get(a.dtype.kind, unsigned)
    if operation is None:
        raise TypeError(f"{real or signed} does not apply to {a.dtype}")
    return Value(getattr(builder(), operation)(a.ir, b.ir), a.dtype)


def _compare(relation: str, left: Operand, right: Operand) -> Value:
    a, b = unify(left, right)
    operation = {"f": "fcmp_ordered", "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
    return Value(getattr(builder(), operation)(relation, a.ir, b.ir), np.bool_)
