"""Whether finished work still matches the files that it turned out to depend on."""

import json
from collections.abc import Iterable
from pathlib import Path

from ternary_gemv.base.files import content_digest, write_text

RECEIPT = "receipt.json"


def write_receipt(receipt: Path, paths: Iterable[Path], token: str = "done") -> None:
    digests = {str(path): content_digest(path) for path in paths}
    write_text(receipt, json.dumps([token, digests]))


def valid_token(receipt: Path) -> str | None:
    """The receipt's token, if there is a receipt and none of its files has changed."""
    try:
        token, digests = json.loads(receipt.read_bytes())
        intact = all(content_digest(Path(path)) == digest for path, digest in digests.items())
    except (OSError, ValueError):
        return None
    return str(token) if intact else None
