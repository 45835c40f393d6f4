"""Runs a rule's function on the rule's named inputs, outputs and parameters."""

import importlib
import inspect
import json
import logging
import re
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import validate_call

from ternary_gemv.base.errors import UserError, in_words
from ternary_gemv.base.files import content_digest, file_digest, value_digest
from ternary_gemv.base.project import PACKAGE
from ternary_gemv.pipeline.forks import Forks

log = logging.getLogger("ternary_gemv")


def call(file: str, function: str) -> tuple[str, str, str]:
    """Names a function of this folder, with a digest of the code that it can reach."""
    return file, function, _code_digest(file)


@cache
def _code_digest(file: str) -> str:
    files, folders = [PACKAGE / "pipeline" / file], set[str]()
    for path in files:
        for folder in set(re.findall(r"from ternary_gemv\.(\w+)", path.read_text())) - folders:
            if folder != "pipeline":
                folders.add(folder)
                files += (PACKAGE / folder).rglob("*.py")
    return value_digest(file_digest(files[0]), [*map(_folder_digest, sorted(folders))])


@cache
def _folder_digest(folder: str) -> str:
    return content_digest(PACKAGE / folder)


def errors_file(target: str) -> Path:
    return Path(f".snakemake/{target}.errors")


def run_job(forks: Forks, log_files: Any, *named: Any) -> None:
    """Takes a rule's log, and its wildcards, inputs, outputs and parameters."""
    given = {key: value for each in named for key, value in each.items()}
    # As plain data, so that the job need not import Snakemake's types.
    succeeded = forks.call(_run, log_files[0], json.loads(json.dumps(given)))
    if succeeded is None:
        raise UserError("the job crashed or was killed, perhaps for lack of memory")
    if not succeeded:
        raise UserError(f"the job failed: see {log_files[0]}")


def _run(log_file: str, given: dict[str, Any]) -> bool:
    """Values are converted to the function's annotations. Those it omits only cause reruns."""
    errors = errors_file(given["target"])
    handlers: dict[int, logging.Handler] = {
        logging.INFO: logging.FileHandler(log_file, "w", encoding="utf-8"),
        logging.WARNING: logging.StreamHandler(),
        logging.ERROR: logging.FileHandler(errors, encoding="utf-8", delay=True),
    }
    log.setLevel(logging.INFO)
    for level, handler in handlers.items():
        handler.setLevel(level)
        log.addHandler(handler)
    try:
        file, name, _ = given["call"]
        function = getattr(importlib.import_module(f"{__package__}.{Path(file).stem}"), name)
        with in_words():
            wanted = inspect.signature(function).parameters
            validate_call(function)(**{key: given[key] for key in wanted})
    except UserError as error:
        log.error("Error: %s", error)
        return False
    except KeyboardInterrupt:
        log.info("Interrupted.")
        return False
    return True
