"""Gets from a host variant to the function to call, and compiles it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from kbench.kernels.variants import HostVariant

from ..errors import KernelFault, Status
from . import asking, reach
from .faults import is_users


def is_python(variant: HostVariant) -> bool:
    return variant.python and not isinstance(variant.function, Dispatcher)


def is_factory(variant: HostVariant) -> bool:
    return not variant.python and not isinstance(variant.function, Dispatcher)


def uses_threads(variant: HostVariant) -> bool:
    """Whether anything that the variant leads to is jitted with `parallel`, or mentions prange or matrix products."""
    return any(
        (isinstance(item, Dispatcher) and item.targetoptions.get("parallel"))
        or (inspect.iscode(item) and {"prange", "dot", "linalg"} & set(item.co_names))
        or (inspect.iscode(item) and ("parallel" in item.co_varnames or "threads" in item.co_varnames))
        for item in reach.reachable([variant.function, variant.scratch])
    )


def require_features(variant: HostVariant) -> None:
    if variant.requires:
        features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
        if missing := [name for name in variant.requires if f"+{name}" not in features]:
            raise KernelFault(Status.SKIPPED, f"this CPU lacks {', '.join(missing)}")


def kernel(variant: HostVariant, offered: Mapping[str, Any]) -> Callable[..., Any]:
    if is_factory(variant):
        return _make(variant, tuple(asking.asked(variant.function, offered).items()))
    return _make(variant, ())


@lru_cache(256)
def _make(variant: HostVariant, asked: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    made: Callable[..., Any] = variant.function(**dict(asked)) if is_factory(variant) else variant.function
    if is_factory(variant) and not isinstance(made, Dispatcher):
        message = f"{asking.place(variant.function)} is not jitted and returns no jitted kernel; add @numba.njit"
        raise KernelFault(Status.COMPILE_ERROR, message)
    for item in reach.reachable(made):
        if isinstance(item, Dispatcher) and is_users(item.py_func.__code__.co_filename):
            item._cache = NullCache()  # numba's disk cache misses edits to helpers and to jit options
    return made


def bind(function: Callable[..., Any], names: Sequence[str], args: Sequence[Any]) -> tuple[Any, ...]:
    """The arguments with the function's defaults after them."""
    try:
        bound = inspect.signature(getattr(function, "py_func", function)).bind(*args)
    except ValueError:  # a ufunc or another builtin, with no signature to check
        return tuple(args)
    except TypeError as error:
        message = f"{asking.place(function)} cannot take its {len(args)} arguments ({', '.join(names)}): {error}"
        raise KernelFault(Status.COMPILE_ERROR, message) from None
    bound.apply_defaults()
    return bound.args


def compile_for(function: Any, args: Sequence[Any]) -> Any:
    """The signature of the overload that serves these arguments, compiled if need be."""
    types = tuple(map(numba.typeof, args))
    signature = function.typingctx.resolve_function_type(numba.typeof(function), types, {})
    if signature is None:
        message = f"{asking.place(function)} has no signature for the argument types ({', '.join(map(str, types))})"
        raise KernelFault(Status.COMPILE_ERROR, message)
    return signature
