"""Reads one source file: its digest, its imports and its string literals.

Patterns do the reading, not `ast`, because the script may be for a newer Python than the agent's, and a digest must not
depend on the Python that made it.
"""

from __future__ import annotations

import os
import re
import stat
import zlib
from typing import Literal, NamedTuple

from hypersweep._lazy_regex import lazy_regex

Kind = Literal["python", "shell", "config", "binary"]

MOST_BYTES = 2**20
_STRING_OR_COMMENT = lazy_regex(
    r'("""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""' + r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"' + r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*')|#[^\n]*",
    re.DOTALL,
)
_IMPORT = lazy_regex(r"\b(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*(\([^()]*\)|[\w.,* \t]+)")
_COMMENT_LINE = lazy_regex(r"^[ \t]*(?:#(?!!).*)?\n", re.MULTILINE)
_LONGEST_LITERAL = 500


class Import(NamedTuple):
    """`from a import b` gives the names `a` and `a.b`, since b may be a module. `bound` are the names that it binds."""

    names: tuple[str, ...]
    bound: tuple[str, ...]
    position: int


class Source(NamedTuple):
    """`text` has no comments. `skeleton` is as long, with the inside of each Python string blanked."""

    kind: Kind
    digest: str
    text: str
    skeleton: str = ""
    imports: tuple[Import, ...] = ()
    literals: tuple[tuple[str, int], ...] = ()


_cache: dict[str, tuple[tuple[int, int], Source]] = {}


def read_source(folder: str, name: str) -> Source | None:
    """None if it is no regular file. The cache is by name, so a copy in another trial's folder is not read again."""
    path = os.path.join(folder, name)
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        version = (status.st_size, status.st_mtime_ns)
        if name not in _cache or _cache[name][0] != version:
            with open(path, "rb") as file:
                _cache[name] = version, _parse(name, file.read(MOST_BYTES), status.st_size)
    except (OSError, ValueError):
        return None
    return _cache[name][1]


def python_source(text: str) -> Source:
    """Reads Python code. Comments, blank lines and spaces at the ends of lines do not count in its digest."""
    parts = _STRING_OR_COMMENT.split(text.replace("\r\n", "\n") + "\n")
    # Code is at the even places, and a string, or None for a comment, at the odd ones.
    pieces: list[str] = []
    blanked, literals = [], []
    code, position = "", 0
    for before, string in zip(parts[::2], [*parts[1::2], ""]):
        code += before
        if string is None:
            continue
        *lines, last = code.replace("\\\n", " ").split("\n")
        code = "\n".join([*map(str.rstrip, lines[:1]), *filter(None, map(str.rstrip, lines[1:])), last])
        code = code if pieces else code.lstrip("\n")
        pieces += [code, string]
        blanked += [code, '"' * len(string)]
        position += len(code)
        if 2 < len(string) <= _LONGEST_LITERAL:
            literals.append((string.strip(string[0]), position))
        position += len(string)
        code = ""
    text, skeleton = "".join(pieces), "".join(blanked)
    imports = tuple(map(_import, _IMPORT.finditer(skeleton)))
    return Source("python", digest_of(text), text, skeleton, imports, tuple(literals))


def digest_of(text: str) -> str:
    """A checksum is enough to notice an edit, and importing hashlib would slow each worker's start."""
    data = text.encode(errors="surrogateescape")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def _parse(name: str, head: bytes, size: int) -> Source:
    text = head.decode(errors="surrogateescape")
    if "\0" in text:
        return Source("binary", digest_of(f"{size} {text}"), "")
    interpreter = text.partition("\n")[0] if text.startswith("#!") else ""
    if name.endswith(".py") or "python" in interpreter:
        return python_source(text)
    text = _COMMENT_LINE.sub("", text.replace("\r\n", "\n") + "\n")
    is_shell = name.endswith((".sh", ".bash")) or re.search(r"sh\b", interpreter)
    return Source("shell" if is_shell else "config", digest_of(text), text)


def _import(statement: re.Match[str]) -> Import:
    package = statement[1]
    clauses = [words for clause in statement[2].strip("()").split(",") if (words := clause.split())]
    names = [words[0] for words in clauses]
    if package:
        names = [package, *(package + ("" if package.endswith(".") else ".") + name for name in names)]
    return Import(tuple(names), tuple(words[-1].partition(".")[0] for words in clauses), statement.start())
