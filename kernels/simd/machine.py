"""The CPU that numba compiles for: its vectors, registers and caches."""

from dataclasses import dataclass
from functools import cache

import llvmlite.binding
import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike

from ..caches import capacities

LINE_BYTES = 64


@dataclass(frozen=True)
class Machine:
    arm: bool
    features: frozenset[str]
    """By their LLVM names."""
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10

    @property
    def vector_bytes(self) -> int:
        return 64 if "avx512bw" in self.features else 32 if "avx2" in self.features else 16

    @property
    def registers(self) -> int:
        return 32 if self.arm or self.vector_bytes == 64 else 16

    @property
    def masks_cheaply(self) -> bool:
        """AVX2's masked stores are slow on AMD, and narrower instruction sets have none."""
        return self.vector_bytes == 64

    def lanes(self, dtype: DTypeLike) -> int:
        return self.vector_bytes // np.dtype(dtype).itemsize


@cache
def host() -> Machine:
    """This machine, narrowed by NUMBA_CPU_FEATURES if that is set."""
    features = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
    caches = {f"l{level}_bytes": size for level, size in capacities().items() if level <= 2}
    return Machine(
        arm=llvmlite.binding.get_process_triple().startswith(("aarch64", "arm64")),
        features=frozenset(name[1:] for name in features.split(",") if name.startswith("+")),
        **caches,
    )
