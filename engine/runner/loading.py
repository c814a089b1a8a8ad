"""Imports kernel files, notices when they change, and describes what they declare."""

import ast
import contextlib
import hashlib
import importlib
import importlib.util
import linecache
import os
import pickle
import sys
import types
from dataclasses import dataclass, field
from pathlib import Path

from kbench.kernels import catalog
from kbench.kernels.declare import Problem
from kbench.kernels.variants import ByDevice, HostVariant, OpenCLVariant, Variant

from ..errors import KernelFault, Status, UsageError
from ..formats import t1
from ..protocol import Catalog, Phase, ProblemInfo, Site, VariantInfo
from ..target import Parcel, Target
from . import clsource, host_kernels, phases, reach
from .faults import is_users

_BASE_PATH = list(sys.path)
_KEPT = 8


@dataclass(eq=False)
class Loaded:
    problems: dict[str, Problem]
    files: dict[Path, str]
    """The user's files, each with the hash that it had when it was read."""
    builtin: bool = False
    sources: dict[OpenCLVariant, clsource.Source] = field(default_factory=dict)
    infos: dict[str, ProblemInfo] = field(default_factory=dict)


_loaded: dict[object, Loaded] = {}


def describe(target: Target) -> Catalog:
    if not (target.path or target.parcel or target.problem):
        return Catalog({name: describe(Target(name)).problems[name] for name in catalog.names()}, ())
    loaded = _load(target)
    included = [path for source in loaded.sources.values() for path in source.files if not loaded.builtin]
    return Catalog(loaded.infos, tuple(dict.fromkeys([*loaded.files, *included])))


def find(site: Site) -> tuple[Loaded, HostVariant | OpenCLVariant]:
    """The very variant that the site was described with, never a later edit of it."""
    for fresh in (False, True):
        loaded = _load(site.target) if fresh else _loaded.get(_key(site.target))
        problem = loaded.infos.get(site.problem.name) if loaded else None
        if loaded and problem and problem.variants.get(site.variant.name) == site.variant:
            variant = loaded.problems[problem.name].variants[site.variant.name]
            assert not isinstance(variant, ByDevice)
            return loaded, variant
    raise KernelFault(Status.SKIPPED, f"{site.target} was edited while it was being measured; start again")


def _key(target: Target) -> object:
    return target.parcel or target.path or target.problem


def _load(target: Target) -> Loaded:
    phases.enter(Phase.LOADING)
    loaded = _loaded.pop(_key(target), None)
    if not loaded or any(_hash(path) != known for path, known in loaded.files.items()):
        if target.parcel:
            loaded = _unpack(target.parcel)
        elif target.path:
            loaded = _read_t1(target.path) if target.is_t1 else _import_file(target.path)
        else:
            module = importlib.import_module(catalog.module(str(target.problem)))
            loaded = Loaded({str(target.problem): getattr(module, str(target.problem))}, {}, builtin=True)
    if not (loaded.builtin and loaded.infos):
        every = [variant for problem in loaded.problems.values() for variant in problem.variants.values()]
        loaded.sources = {v: clsource.read(v, list(loaded.files)) for v in every if isinstance(v, OpenCLVariant)}
        loaded.infos = {name: _problem_info(loaded, target, problem) for name, problem in loaded.problems.items()}
    _loaded[_key(target)] = loaded
    for key in [key for key, each in _loaded.items() if not each.builtin][:-_KEPT]:
        del _loaded[key]
    return loaded


def _unpack(parcel: Parcel) -> Loaded:
    _forget_users_modules()
    sys.path[:] = dict.fromkeys([*parcel.sys_path, *_BASE_PATH])
    os.chdir(parcel.folder)
    problem = pickle.loads(parcel.pickled)
    return Loaded({problem.name: problem}, {path: _hash(path) for path in _users_modules().values()})


def _read_t1(path: Path) -> Loaded:
    hashes = {each: _hash(each) for each in t1.files(path)}
    problem = t1.problem(path)
    return Loaded({problem.name: problem}, hashes)


def _import_file(path: Path) -> Loaded:
    _forget_users_modules()
    sys.path[:] = [str(path.parent), *_BASE_PATH]
    before = {each: _hash(each) for each in _named_neighbours(path)}
    name = path.stem if path.stem.isidentifier() and not _is_library(path.stem) else "kernel_file"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    found = [getattr(each, "problem", None) if isinstance(each, Variant) else each for each in vars(module).values()]
    problems = {each.name: each for each in found if isinstance(each, Problem)}
    if not problems:
        raise UsageError(f"{path.name} declares no problem; `kbench new FILE.py` writes a file that does")
    return Loaded(problems, before | {each: _hash(each) for each in _users_modules().values() if each not in before})


def _is_library(name: str) -> bool:
    return name in sys.modules or name in sys.stdlib_module_names


def _users_modules() -> dict[str, Path]:
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    return {
        name: Path(file)
        for name, file in files.items()
        if file and file.endswith(".py") and "site-packages" not in file and is_users(file)
    }


def _forget_users_modules() -> None:
    for name, path in _users_modules().items():
        del sys.modules[name]
        with contextlib.suppress(OSError):  # bytecode is matched by the second, so it can hide a quick edit
            os.unlink(importlib.util.cache_from_source(str(path)))
    importlib.invalidate_caches()
    linecache.clearcache()


def _named_neighbours(path: Path) -> list[Path]:
    """The file and the modules beside it that it names, even in imports that run only when a function does."""
    found = [path]
    for each in found:
        with contextlib.suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(each.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = [getattr(node, "module", None) or ""]
                    for name in [*prefix, *(".".join([*prefix, alias.name]) for alias in node.names)]:
                        module = path.parent / (name.strip(".").replace(".", "/") + ".py")
                        if module.is_file() and module not in found:
                            found.append(module)
    return found


def _hash(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return ""


def _problem_info(loaded: Loaded, target: Target, problem: Problem) -> ProblemInfo:
    variants = {name: _variant_info(loaded, target, variant) for name, variant in problem.variants.items()}
    summary = (problem.build.__doc__ or "").strip().partition("\n")[0]
    return ProblemInfo(problem.name, summary, problem.defaults, problem.choices, problem.sizes, variants)


def _variant_info(loaded: Loaded, target: Target, variant: Variant) -> VariantInfo:
    if isinstance(variant, ByDevice):
        return VariantInfo(variant.name, "opencl", {}, by_device={"cpu": variant.cpu.name, "gpu": variant.gpu.name})
    parts = [variant.problem.name, variant.name, *sorted(loaded.files.values())]
    if loaded.builtin:
        parts.append(catalog.digest(variant.problem.name))
    if target.parcel:
        parts.append(reach.digest(variant))
    if isinstance(variant, OpenCLVariant):
        parts += [loaded.sources[variant].text, os.environ.get("PYOPENCL_BUILD_OPTIONS", "")]
    fingerprint = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]
    if isinstance(variant, OpenCLVariant):
        return VariantInfo(variant.name, "opencl", variant.params, fingerprint=fingerprint)
    python = host_kernels.is_python(variant)
    threaded = variant.threaded or (not loaded.builtin and host_kernels.uses_threads(variant))
    return VariantInfo(variant.name, "python" if python else "numba", variant.params, threaded, fingerprint)
