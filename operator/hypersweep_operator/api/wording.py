"""Words a problem in a manifest as one line, which names the field, the value and the fix."""

import difflib
import json
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from hypersweep_operator.api.base import FieldError

Location = tuple[str | int, ...]
"""A place in a document: the keys and indexes that lead to it."""

_LONGEST = 80
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "string": "text",
    "bool": "true or false",
    "list": "a list, such as [a, b]",
    "dict": "a mapping, such as {key: value}",
    "model": "a mapping, such as {key: value}",
    "datetime": "a time with its zone, such as 2030-01-31T08:00:00Z",
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def plain(text: str, longest: int = _LONGEST) -> str:
    """A user's text, shortened, and with control characters escaped so that it is safe to print."""
    visible = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:longest])
    return visible + "..." * (len(text) > longest)


def shown(value: Any) -> str:
    return plain(json.dumps(value, ensure_ascii=False, default=str))


def path_of(location: Sequence[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{plain(part)}" for part in location).removeprefix(".")


def suggest(word: Any, known: Iterable[str]) -> str:
    """The end of an error about an unknown word, such as "did you mean ...?"."""
    names = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(str(word)[:_LONGEST].lower(), names, n=1):
        return f"did you mean {plain(names[close[0]])}?"
    return f"use one of {plain(', '.join(names.values()), 240)}." if names else "remove it."


def explain(error: ErrorDetails, root: type[BaseModel]) -> str:
    location, kind, value, context = error["loc"], error["type"], error["input"], error.get("ctx", {})
    path = path_of(location)
    if isinstance(cause := context.get("error"), FieldError):
        return f"{path}{'.' * bool(cause.field)}{cause.field} {plain(cause.problem, 400)}"
    if kind == "extra_forbidden":
        return f"{path} is not a field: {_find_field(str(location[-1]), _model_at(root, location[:-1]), root)}"
    if kind == "missing":
        choices = _literals(_annotation_at(root, location))
        return f"{path} is missing: {'set it to ' + ' or '.join(choices) if choices else 'add it'}."
    if kind == "literal_error":
        return f"{path} is {shown(value)}: {suggest(value, _literals(_annotation_at(root, location)))}"
    if kind.endswith("too_short"):
        return f"{path} is empty: fill it in."
    if kind.endswith("too_long"):
        unit = "characters" if isinstance(value, str) else "entries"
        return f"{path} has {len(value):,} {unit}, but the limit is {context['max_length']:,}."
    for key, words in _BOUNDS.items():
        if key in context:
            return f"{path} is {shown(value)}, but must be {words} {context[key]:.16g}."
    if kind == "string_pattern_mismatch":
        wanted = "be a URL, such as s3://bucket/prefix" if location[-1] == "url" else f"match {context['pattern']}"
        return f"{path} is {shown(value)}, but must {wanted}."
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        return f"{path} is {shown(value)}, but must be {expected}{_retype(kind, value, location)}."
    return f"{path} is {shown(value)}: {plain(error['msg'], 200)}."


def _retype(kind: str, value: Any, location: Sequence[str | int]) -> str:
    if kind == "string_type" and not isinstance(value, list | dict):
        is_duration = location[-1] in ("duration", "interval", "placementTimeout", "timeout", "silence")
        return " with units, such as 90s, 30m or 1h30m" if is_duration else ": put it in quotes"
    if kind == "model_type" and location[-2:-1] == ("parameters",):
        return f": write {{{'values' if isinstance(value, list) else 'value'}: {shown(value)}}}"
    if kind in ("int_type", "float_type", "bool_type") and isinstance(value, str):
        return ", written plainly and without quotes"
    return ""


def _find_field(name: str, model: type[BaseModel], root: type[BaseModel]) -> str:
    here = suggest(name, _fields(model))
    elsewhere = [path for path in _paths(root) if path.rpartition(".")[2] == name]
    return f"did you mean {' or '.join(elsewhere[:3])}?" if elsewhere else here


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {info.alias or name: info.annotation for name, info in model.model_fields.items()}


def _paths(model: type[BaseModel]) -> Iterable[str]:
    for name, annotation in _fields(model).items():
        yield name
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield from (f"{name}.{path}" for path in _paths(annotation))


def _inner_model(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_inner_model, get_args(annotation))), None)


def _annotation_at(root: type[BaseModel], location: Sequence[str | int]) -> Any:
    annotation: Any = root
    for part in location:
        is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        annotation = _fields(annotation).get(str(part)) if is_model else _inner_model(annotation)
    return annotation


def _model_at(root: type[BaseModel], location: Sequence[str | int]) -> type[BaseModel]:
    return _inner_model(_annotation_at(root, location)) or root


def _literals(annotation: Any) -> list[str]:
    return [word for each in get_args(annotation) for word in ([each] if isinstance(each, str) else _literals(each))]
