"""Gives each job a process of its own without starting Python, which takes longer than most jobs.

multiprocessing's fork server would import everything again, and fails under a long TMPDIR.
"""

import atexit
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle


class Forks:
    """Make it before any thread starts. A copy of this process then forks for every call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server, requests = multiprocessing.Pipe()
        sys.stdout.flush()
        with requests:
            if (server_id := os.fork()) == 0:
                try:
                    self._server.close()
                    _serve(requests)
                finally:
                    os._exit(0)
        # In reverse order. Without the wait, `time` would miss the jobs' CPU time.
        atexit.register(os.waitpid, server_id, 0)
        atexit.register(self._server.close)

    def call(self, function: Callable[..., bool], *arguments: object) -> bool | None:
        """What the function returns, or None if its process ends without an answer."""
        ours, theirs = multiprocessing.Pipe()
        with ours, suppress(EOFError, ConnectionError):
            with self._lock, theirs:
                send_handle(self._server, theirs.fileno(), None)
            ours.send((function, arguments))
            return bool(ours.recv())
        return None


def _serve(requests: Connection) -> None:
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            with Connection(recv_handle(requests)) as caller:
                multiprocessing.get_context("fork").Process(target=_answer, args=[caller]).start()
    requests.close()
    for job in multiprocessing.active_children():
        job.join()


def _answer(caller: Connection) -> None:
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        function, arguments = caller.recv()
        result = function(*arguments)
        sys.stdout.flush()  # Before Snakemake goes on to its next message.
        caller.send(result)
