"""A progress bar over tensors, on standard error and only on a terminal."""

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


def tensor_progress(shown: bool = True) -> Progress:
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    )
