"""Exact 8-bit arithmetic on vectors of 32-bit words, with the best instruction that the CPU has."""

from collections.abc import Callable
from dataclasses import dataclass

import llvmlite.binding
import numpy as np

from .. import simd
from ..simd import Pointer, Value


@dataclass(frozen=True)
class Dot:
    """How a word holds neighbouring elements, and how two words are multiplied and summed."""

    element: type[np.uint8 | np.uint16]
    multiply_add: Callable[[Value, Value, Value], Value]
    bias: int = 0
    """What packing takes off each element of the right operand, for an instruction that wants it signed."""

    @property
    def per_word(self) -> int:
        return 4 // np.dtype(self.element).itemsize

    @property
    def per_vector(self) -> int:
        return simd.host().lanes(self.element)

    def words(self, source: Pointer, mask: Value | None = None, bias: int = 0) -> Value:
        return (source.load(self.per_vector, mask).astype(self.element) ^ bias).view(np.int32)

    def ones(self) -> Value:
        return simd.constant([1] * self.per_vector, self.element).view(np.int32)


def best_dot() -> Dot:
    host = simd.host()
    if ("avx512vnni" if host.vector_bytes == 64 else "avxvnni") in host.features:
        return Dot(np.uint8, _vnni, bias=128)
    if host.arm:
        return Dot(np.uint8, _udot if "dotprod" in host.features else _umull)
    return Dot(np.uint16, _pmaddwd)  # the 8-bit pmaddubsw saturates


def _vnni(left: Value, right: Value, sums: Value) -> Value:
    kind = np.int8 if llvmlite.binding.llvm_version_info >= (22,) else np.int32
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.lanes}"
    return simd.call(name, np.int32, sums.lanes, sums, left.view(kind), right.view(kind))


def _pmaddwd(left: Value, right: Value, sums: Value) -> Value:
    name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[sums.lanes]
    return sums + simd.call(f"llvm.x86.{name}", np.int32, sums.lanes, left.view(np.int16), right.view(np.int16))


def _udot(left: Value, right: Value, sums: Value) -> Value:
    return simd.call("llvm.aarch64.neon.udot.v4i32.v16i8", np.int32, 4, sums, left.view(np.uint8), right.view(np.uint8))


def _umull(left: Value, right: Value, sums: Value) -> Value:
    def add_pairs(terms: Value) -> Value:
        even, odd = (simd.shuffle(terms, terms, range(start, terms.lanes, 2)).astype(np.int32) for start in (0, 1))
        return even + odd

    return sums + add_pairs(add_pairs(left.view(np.uint8).astype(np.uint16) * right.view(np.uint8).astype(np.uint16)))


def requantise(sums: Value, multiplier: Value, shift: Value, offset: Value) -> Value:
    """gemmlowp's two roundings, then the offset and the clamp. The multiplier is positive, as gemmlowp chooses it."""

    # Even and odd lanes are widened where they stand, which is how a CPU multiplies 32 bits into 64.
    def even_lanes(words: Value) -> Value:
        return (words.view(np.int64) << 32) >> 32

    factor = even_lanes(multiplier.astype(np.int32).broadcast(sums.lanes))
    swapped = simd.shuffle(sums, sums, [lane | 1 for lane in range(sums.lanes)])
    even, odd = ((even_lanes(each) * factor + (1 << 30)).view(np.uint64) for each in (sums, swapped))
    picks = [lane + sums.lanes * (lane % 2) for lane in range(sums.lanes)]
    high = simd.shuffle((even >> 31).view(np.int32), (odd << 1).view(np.int32), picks)

    half = ((simd.constant(1) << shift) >> 1).astype(np.uint32)
    size = ((abs(high).view(np.uint32) + half) >> shift.astype(np.uint32)).view(np.int32)
    offset = offset.astype(np.int32)
    rounded = simd.select(high < 0, -size, size)
    return (simd.minimum(simd.maximum(rounded, -offset), 255 - offset) + offset).astype(np.uint8)
