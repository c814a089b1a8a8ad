"""Finds the built-in problems: each is a folder here with a problem.py that declares a problem of its name."""

from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def names() -> list[str]:
    """Without kbench's own instruments, whose folders start with an underscore."""
    return sorted(path.parent.name for path in ROOT.glob("[!_]*/problem.py"))


def module(name: str) -> str:
    return f"{__package__}.{name}.problem"


@cache
def digest(problem: str, suffixes: tuple[str, ...] = (".py", ".cl", ".h")) -> str:
    """A hash of all that a problem can depend on: its own folder and the code that problems share.

    One problem therefore never imports from another's folder.
    """
    import hashlib  # only the runner needs it, and every command lists the names

    others = {path.parent.name for path in ROOT.glob("*/problem.py")} - {problem}
    hashed = hashlib.sha256()
    for entry in sorted(ROOT.iterdir()):
        if entry.name not in others:
            for path in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
                if path.suffix in suffixes:
                    hashed.update(path.read_bytes())
    return hashed.hexdigest()[:16]
