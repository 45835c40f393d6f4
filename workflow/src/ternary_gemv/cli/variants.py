"""Runs a command on every variant of an entry."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from ternary_gemv.base.errors import KernelError
from ternary_gemv.build.catalog import Kernel

Result = TypeVar("Result")


@contextmanager
def each_variant(
    variants: Sequence[Kernel], work: Callable[[Kernel], Result]
) -> Iterator[list[Result]]:
    """Gives the results to show. Failures are raised after that, so they hide no other variant."""

    def attempt(kernel: Kernel) -> Result | KernelError:
        try:
            return work(kernel)
        except KernelError as error:
            return error

    first, *others = variants
    outcomes = [attempt(first)]  # Alone, as it builds what all share.
    with ThreadPoolExecutor(min(4, len(os.sched_getaffinity(0)))) as pool:
        outcomes += pool.map(attempt, others)
    yield [outcome for outcome in outcomes if not isinstance(outcome, KernelError)]
    if failures := [str(outcome) for outcome in outcomes if isinstance(outcome, KernelError)]:
        raise KernelError("\n".join(failures))
