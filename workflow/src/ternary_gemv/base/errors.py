"""The errors that users see as a message, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or a missing tool. The message names the cause and, where it can, the fix."""


class KernelError(UserError):
    """One kernel did not build, pack or run. The pipeline records this and goes on."""


class KernelFaultError(KernelError):
    """The binary itself did wrong, so trying it again proves nothing."""


@contextmanager
def in_words() -> Iterator[None]:
    """Turns the system's refusals into a UserError."""
    try:
        yield
    except MemoryError as error:
        raise UserError(f"not enough memory: free some, or use smaller shapes. {error}") from error
    except OSError as error:
        raise UserError(str(error)) from error
