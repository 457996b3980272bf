"""The errors that commands show as one message, without a traceback."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class UserError(Exception):
    """Something that the user can mend. The message names the cause and the cure."""


class PluginError(Exception):
    """A plugin has failed. It is no UserError, which a caller may take for one bad record."""


class Stopped(Exception):
    """Training got a signal, saved its state and stopped."""

    def __init__(self, signal: int, step: int) -> None:
        super().__init__(f"Stopped and saved at step {step}. The same command resumes.")
        self.signal = signal


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not in a table: it offers the nearest one, or else all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    cure = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return UserError(f"Unknown {kind} {name!r}. {cure}")


def require(condition: bool, message: str) -> None:
    if not condition:
        raise UserError(message)


@contextlib.contextmanager
def blaming(key: str) -> Iterator[None]:
    """Names the config key that an error arose from."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{key}: {error}") from error
