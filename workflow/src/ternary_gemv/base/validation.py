"""Reading what users type into YAML, and saying plainly what is wrong with it."""

import difflib
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer, model_validator

from ternary_gemv.base.errors import UserError


def unknown(what: str, name: object, allowed: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name).lower(), allowed, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"unknown {what} {name!r}.{hint} Allowed: {', '.join(allowed)}"


def choose(what: str, name: str, allowed: Collection[str]) -> str:
    """The allowed name that `name` spells, in whatever letter case."""
    for candidate in allowed:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise UserError(unknown(what, name, allowed))


def as_items(value: Any) -> Any:
    """One item may stand for a list of it."""
    return value if isinstance(value, list) else [value]


def _existing(path: Path, info: pydantic.ValidationInfo) -> Path:
    found = Path(info.context or ".", path.expanduser())
    # A file may be a link to a nameless blob, as in Hugging Face's cache, so it keeps its name.
    found = found.resolve() if found.is_dir() else found.parent.resolve() / found.name
    if not found.exists():
        raise ValueError(f"{found} does not exist")
    return found


# Written out relative to the working folder, so that moving an experiment reruns nothing.
ExistingPath = Annotated[
    Path, AfterValidator(_existing), PlainSerializer(lambda path: os.path.relpath(path), str)
]


class Typed(BaseModel):
    """A mapping that a user typed. Unknown keys are refused; an empty value means the default."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            outer, dot, inner = str(key).partition(".")
            if dot and outer in cls.model_fields:
                raise ValueError(f"write {key} as nested keys: `{outer}: {{{inner}: ...}}`")
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        # Snakemake's --config passes YAML's null on as text.
        return {key: value for key, value in data.items() if value not in (None, "null")}


AnyModel = TypeVar("AnyModel", bound=BaseModel)


def validated(kind: type[AnyModel], data: object, where: str, folder: Path = Path()) -> AnyModel:
    """`data` as `kind`. Relative paths in it start from `folder`."""
    try:
        return kind.model_validate(data, context=folder)
    except pydantic.ValidationError as error:
        lines = []
        for found in error.errors():
            place = ".".join(p for p in found["loc"] if isinstance(p, str) and p.isidentifier())
            message = found["msg"].removeprefix("Value error, ")
            if found["type"] == "too_short":
                message = "give at least 1 value, or leave the key out"
            elif found["type"] not in ("value_error", "missing"):
                message += f", not {found['input']!r}"
            lines.append(f"{where}: {place}: {message}" if place else f"{where}: {message}")
        raise UserError("\n".join(dict.fromkeys(lines))) from None


class _OnceEachLoader(yaml.CSafeLoader):
    """YAML forbids a repeated key, but PyYAML keeps the last and drops what a user pasted above."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._checked: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Looks at each mapping once, before `<<` has added the keys that it overrides."""
        lines: dict[str, int] = {}
        for key, _ in () if node in self._checked else node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines:
                raise yaml.YAMLError(f"{name!r} is set twice, on lines {lines[name]} and {line}")
            lines[name] = line
        self._checked.add(node)
        super().flatten_mapping(node)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            return yaml.load(stream, _OnceEachLoader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
