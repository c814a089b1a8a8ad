"""The two ways in which a job goes wrong: the user asked for the impossible, or a kernel failed."""

from collections.abc import Iterable
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    WRONG = "wrong"
    INVALID = "invalid"
    COMPILE_ERROR = "compile_error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"


class UsageError(ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, the nearest valid choice."""


class KernelFault(Exception):
    """Ends one run. `message` is one line; `detail` is a build log or a traceback."""

    def __init__(self, status: Status, message: str, detail: str = "", fatal: bool = False) -> None:
        super().__init__(status, message, detail, fatal)
        self.status = status
        self.message = message
        self.detail = detail
        self.fatal = fatal
        """The runner's memory or driver can no longer be trusted."""

    def __str__(self) -> str:
        return self.message


def unknown(kind: str, word: object, choices: Iterable[object]) -> UsageError:
    from difflib import SequenceMatcher

    names = {str(choice).lower(): str(choice) for choice in choices}
    if not names:
        return UsageError(f"unknown {kind} {word!r}; there are none")
    listed = ", ".join(names.values())
    likeness = {name: SequenceMatcher(None, str(word).lower()[:100], key).ratio() for key, name in names.items()}
    nearest = max(likeness, key=likeness.__getitem__)
    hint = f"did you mean {nearest!r}? Choices: {listed}" if likeness[nearest] >= 0.5 else f"choose from {listed}"
    return UsageError(f"unknown {kind} {word!r}; {hint}")
