"""Fills the HTML templates. Every script and style is inside the page."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hypersweep_operator.api.base import UserError
from hypersweep_operator.client import phrases

_SCRIPTS = ("drawing.js", "plot.js", "timeline.js", "charts.js", "parallel.js", "table.js", "report.js")
_ASSETS = files(__package__) / "assets"
# How the report of every release begins.
_REPORT_BEGINS = re.compile(
    '<!doctype html>.*<link rel="icon" href="data:,">\n<title>.* · HyperSweep</title>\n<style>', re.DOTALL
)


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters["score"] = phrases.score
    templates.globals["style"] = Markup((_ASSETS / "style.css").read_text(encoding="utf-8"))
    return templates


def report_page(content: dict[str, Any], *, live: bool = False) -> str:
    """A live page polls its own server for newer content. A saved page is not allowed to load anything."""
    script = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    template = _templates().get_template("report.html")
    return template.render(content=content, live=live, script=Markup(script))


def write_report(page: bytes, path: Path) -> None:
    """Replaces an earlier report or an empty file, but no other file."""
    if path.is_dir():
        raise UserError(f"{path} is a folder, but a report is one file: name one with --out.")
    if path.is_file() and path.stat().st_size and not _is_report(path):
        raise UserError(f"{path} is not a HyperSweep report, so it is not replaced: name another file with --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(page)


def _is_report(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        return _REPORT_BEGINS.match(file.read(2048)) is not None


def list_page(**variables: Any) -> str:
    return _templates().get_template("sweeps.html").render(**variables)
