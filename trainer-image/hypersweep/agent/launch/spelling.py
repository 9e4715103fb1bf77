"""How a parameter's value is written for each kind of reader: Python, argparse and click, Hydra, JSON and YAML."""

from __future__ import annotations

import json
import re

from hypersweep._lazy_regex import lazy_regex

_JSON_TOKEN = lazy_regex(r'"(?:\\.|[^"\\])*"|(?<![\d.])(\d+)(?=e)')
# What Hydra takes without quotes, and of that, what it would read as a number, a boolean or null.
_HYDRA_BARE = lazy_regex(r"[A-Za-z0-9_/:+.$%*@?|-]+(?: +[A-Za-z0-9_/:+.$%*@?|-]+)*")
_HYDRA_TYPED = lazy_regex(
    r"null|true|false|[-+]?(?:inf|nan|(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)(?:e[-+]?[\d_]+)?)", re.I
)
_HYDRA_SYNTAX = lazy_regex(r"""\[.*\]|\{.*\}|'.*'|".*"|(?:int|float|str|bool)\(.*\)|.*\\[][(){}:=, ].*""")
_HYDRA_KEY_MARK = lazy_regex(r"[][\\(){}:=, \t]")


def as_text(value: object) -> str:
    """Python's spelling for scalars, and JSON for lists and maps."""
    return json.dumps(value, separators=(",", ":")) if isinstance(value, (list, dict)) else str(value)


def as_word(value: object) -> str:
    """A value that is an argument by itself. argparse takes -1e-05 for a flag, so that becomes -0.00001."""
    text = as_text(value)
    if not (isinstance(value, float) and value < 0 and "e" in text):
        return text
    digits, _, exponent = text.partition("e")
    return f"{value:.{max(1, len(digits.partition('.')[2]) - int(exponent))}f}"


def as_json(value: object) -> str:
    """JSON that a YAML reader understands too. PyYAML takes 1e-05 for text, so that becomes 1.0e-05."""
    return _JSON_TOKEN.sub(lambda token: f"{token[1]}.0" if token[1] else token[0], json.dumps(value))


def as_flag(flag: str, value: object) -> list[str]:
    """The arguments that give the value to argparse or click."""
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if isinstance(value, list):
        return [flag, *map(as_word, value)]
    # To click, the = in -x=1 is part of the value.
    return [flag, as_word(value)] if len(flag) == 2 else [f"{flag}={as_text(value)}"]


def as_hydra(value: object) -> str:
    """The text that Hydra's override grammar reads back as this value."""
    if isinstance(value, list):
        return f"[{','.join(map(as_hydra, value))}]"
    if isinstance(value, dict):
        # Hydra allows no quotes around a key, only a backslash before each mark.
        keys = (_HYDRA_KEY_MARK.sub(r"\\\g<0>", key) for key in value)
        return "{" + ",".join(f"{key}:{as_hydra(item)}" for key, item in zip(keys, value.values())) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    if _HYDRA_BARE.fullmatch(value) and not _HYDRA_TYPED.fullmatch(value):
        return value
    # Inside quotes, backslashes are doubled only where a quote follows them.
    return "'" + re.sub(r"(?<!\\)(\\*)('|\Z)", lambda run: run[1] * 2 + "\\'" * len(run[2]), value) + "'"


def as_wandb_hydra(value: object) -> str:
    """W&B's spelling wherever Hydra can read it, since files from there hold Hydra's syntax as text: "[1,2]"."""
    readable = isinstance(value, bool) or (isinstance(value, str) and hydra_can_parse(value))
    return as_text(value) if readable else as_hydra(value)


def hydra_can_parse(text: str) -> bool:
    """Whether Hydra accepts the text, with no quotes added, as the value of an override."""
    return not text or bool(_HYDRA_BARE.fullmatch(text) or _HYDRA_SYNTAX.fullmatch(text))
