"""The errors that users see as a message, without a traceback."""


class UserError(Exception):
    """Bad input or a missing tool. The message names the cause and, where it can, the fix."""


class KernelError(UserError):
    """One kernel did not build, pack or run. The pipeline records this and goes on."""
