"""Runs a rule's function on the rule's named inputs, outputs and parameters."""

import importlib
import inspect
import logging
import re
import signal
import sys
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import validate_call

from ternary_gemv.base.errors import UserError, in_words
from ternary_gemv.base.files import content_digest, file_digest, value_digest
from ternary_gemv.base.project import PACKAGE

log = logging.getLogger("ternary_gemv")


@cache
def call(file: str, function: str) -> tuple[str, str, str]:
    """Names a function of this folder, with a digest of the code that it can reach."""
    files, folders = [PACKAGE / "pipeline" / file], set[str]()
    for path in files:
        for folder in set(re.findall(r"from ternary_gemv\.(\w+)", path.read_text())) - folders:
            if folder != "pipeline":
                folders.add(folder)
                files += (PACKAGE / folder).rglob("*.py")
    reached = [content_digest(PACKAGE / folder) for folder in sorted(folders)]
    return file, function, value_digest(file_digest(files[0]), reached)


def errors_file(target: str) -> Path:
    return Path(f".snakemake/{target}.errors")


def run_job(snakemake: Any) -> None:
    """Values are converted to the function's annotations. Those it omits only cause reruns."""
    errors = errors_file(snakemake.wildcards.target)
    handlers: dict[int, logging.Handler] = {
        logging.INFO: logging.FileHandler(snakemake.log[0], "w", encoding="utf-8"),
        logging.WARNING: logging.StreamHandler(),
        logging.ERROR: logging.FileHandler(errors, encoding="utf-8", delay=True),
    }
    log.setLevel(logging.INFO)
    for level, handler in handlers.items():
        handler.setLevel(level)
        log.addHandler(handler)
    try:
        file, name, _ = snakemake.params.call
        function = getattr(importlib.import_module(f"{__package__}.{Path(file).stem}"), name)
        given = {**snakemake.wildcards, **snakemake.input, **snakemake.output, **snakemake.params}
        with in_words():
            wanted = inspect.signature(function).parameters
            validate_call(function)(**{key: given[key] for key in wanted})
    except UserError as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
