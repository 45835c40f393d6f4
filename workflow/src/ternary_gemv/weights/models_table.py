"""config/models.tsv: the dimensions of known models, and the products that follow from them."""

import csv
import re
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, field_validator

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import MAX_DIMENSION, Decoder, checked_shape
from ternary_gemv.base.validation import validated


def _whole(text: str) -> int:
    # A spreadsheet may add two decimals. Three could be a thousands group, as in 2.000.
    match = re.fullmatch(r"([0-9]{1,18})(?:[.,]0{1,2})?", text)
    if not match or not 1 <= int(match[1]) <= MAX_DIMENSION:
        raise ValueError(f"write a whole number from 1 to {MAX_DIMENSION}, not {text!r}")
    return int(match[1])


Count = Annotated[int, BeforeValidator(_whole)]


class Row(BaseModel):
    name: str
    hidden: Count
    intermediate: Count
    layers: Count
    heads: Count
    kv_heads: Count
    head_size: Count
    vocabulary: Annotated[Count | None, BeforeValidator(lambda text: text or None)] = None
    group: Annotated[Count | None, BeforeValidator(lambda text: text or None)] = None

    @field_validator("name")
    @classmethod
    def _plain(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,99}", name.lower()):
            raise ValueError(
                f"start with a letter or digit, and use letters, digits and ._-: {name!r}"
            )
        return name.lower()

    def decoder(self) -> Decoder:
        if self.heads % self.kv_heads:
            raise UserError(
                f"heads ({self.heads}) must be a multiple of kv_heads ({self.kv_heads})"
            )
        products = {
            "qkv": checked_shape((self.heads + 2 * self.kv_heads) * self.head_size, self.hidden),
            "o": checked_shape(self.hidden, self.heads * self.head_size),
            "gate_up": checked_shape(2 * self.intermediate, self.hidden),
            "down": checked_shape(self.hidden, self.intermediate),
        }
        group = self.group or 0
        if group and (group % 64 or any(shape.cols % group for shape in products.values())):
            raise UserError(f"group ({group}) must be a multiple of 64 that divides every width")
        return Decoder(self.name, self.layers, products, self.head_size, self.vocabulary, group)


def read_models(path: Path) -> dict[str, Decoder]:
    """The table's models by lower-case name. Columns may come in any order, among others."""
    models: dict[str, Decoder] = {}
    # Every cell that matters is ASCII, so a source saved in a legacy code page does no harm.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        reader = csv.reader(stream, dialect="excel-tab", strict=True)
        rows = filter(any, ([cell.strip() for cell in row] for row in reader))
        try:
            header = _header(next(rows, []))
            for cells in rows:
                if any("\t" in cell and "\n" in cell for cell in cells):
                    raise UserError("a quotation mark swallows whole rows")
                if any(cells[len(header) :]):
                    raise UserError(f"{len(cells)} cells, but the first row names {len(header)}")
                model = validated(Row, dict(zip(header, cells, strict=False)), "column").decoder()
                if models.setdefault(model.name, model) != model:
                    raise UserError(f"{model.name!r} is listed already, with other dimensions")
        except (UserError, csv.Error) as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}") from None
    return models


def _header(cells: list[str]) -> list[str]:
    header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
    required = [name for name, field in Row.model_fields.items() if field.is_required()]
    for column in Row.model_fields:
        if not (column in required) <= header.count(column) <= 1:
            raise UserError(
                "save it as UTF-8 text with tabs between its columns. Its first row must name each "
                f"of {', '.join(required)} once, and names {column!r} {header.count(column)} times"
            )
    return header
