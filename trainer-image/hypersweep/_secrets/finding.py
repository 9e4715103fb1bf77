"""Which values are secret: those that the operator points out, and those that look like credentials.

A false alarm has a cost too. The value is hidden in the logs, and an edit of it does not count as a change of the
experiment. So `MAX_TOKENS=512`, `PAD_TOKEN=<pad>` and `HF_TOKEN_PATH=/run/token` are not secret.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote

from hypersweep._lazy_regex import lazy_regex

PREFIX = "HYPERSWEEP_SECRET_"
"""A variable with this prefix is a copy of one that comes from a Secret. The script does not get it."""
FOLDERS = "HYPERSWEEP_MASKED_FOLDERS"
"""Folders or files that hold Secrets, with colons between them."""

_LARGEST_FILE = 2**20  # As large as a Secret can be.

# These are matched against a name in lower case, with "_" between its words.
_SURE = lazy_regex(
    r"passw(?:or)?d|passphrase|secret(?!ar)|credential|authorization|connection_?string|webhook"
    r"|(?:api|access|account|private|license|encryption|signing)_?key|(?:api|auth|access|bearer|refresh)_?token(?![si])"
)
_TOKEN = lazy_regex(r"(?:token|(?:^|_)(?:pat|jwt|cookie|pass)|_(?:pwd|pw|auth|creds))(?:_?\d+)?$")
_KEY = lazy_regex(r"(?:^|_)key(?:_?\d+)?$")
_PERHAPS = lazy_regex(r"(?:^|_)(?:token|key|auth|sig|signature|dsn)(?:_|$)")
_ABOUT_A_SECRET = lazy_regex(
    r"_(?:file|path|dir|folder|name|type|mode|method|source|helper|provider|backend|env|var|header|endpoint|uri|host"
    r"|region|version|length|size|ttl|timeout|arn|ref|sock|(?<!key_)id)$"
)
_OTHER_MEANING = lazy_regex(
    r"(?:^|_)(?:pad|padding|eos|bos|eot|unk|sep|cls|mask|stop|start|end|special|placeholder|trigger|prompt|image|text"
    r"|label|target|input|output|feature|metric|loss|score|monitor|sort|group|split|column|cache|partition|primary"
    r"|object|model|dataset|config|state|rng|prng|random|public|gpg|forward|backward|first|last|per)_(?:token|key|pass)"
)

_PLAIN_SETTING = lazy_regex(
    r"|true|false|yes|no|on|off|none|null|auto|\d{1,3}|-?\d*\.\d+(?:e-?\d+)?|\*+|<.*>|\[\w*\]"
    r"|[\w./~-]+\.(?:json|ya?ml|txt|csv|pem|key|pt|parquet|py|sh)",
    re.IGNORECASE,
)
_REFERENCE = lazy_regex(r"\$[({]|^\$[A-Za-z_]\w*$")
_PATH = lazy_regex(r"(?:~|\.{1,2})?/(?:[\w.@-]*/)*[\w.@-]*")
_RANDOM = lazy_regex(r"(?<![A-Za-z0-9+])(?=[A-Za-z+]*\d)(?=[\d+]*[A-Za-z])[A-Za-z0-9+]{16,}")

_SHAPES = lazy_regex(
    r"(?<![\w-])(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|sk-(?:[a-z]+-[\w-]{40,}|[A-Za-z0-9]{32,})|[sr]k_live_\w{20,}|xox[abeprs]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}"
    r"|AIza[\w-]{35}|ya29\.[\w.-]{30,}|dapi[0-9a-f]{32}|wandb_v1_\w{30,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]{32,}(?:-----END [A-Z ]*PRIVATE KEY-----)?"
)
_INSIDE = (
    lazy_regex(r"://[^\s/:@]*:([^\s/?#'\"]+)@"),  # A URL's password.
    lazy_regex(r"\bhttps?://([\w-]{20,})@"),  # A token in place of its user.
    lazy_regex(r"\b(?:Bearer|Basic) (?=[A-Za-z]*[\d=_.-])([\w.~+/=-]{12,})"),
    lazy_regex(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"),
)
# name=value, "name": "value" and --name value. A look-ahead, since a value may hold more of them, as a URL does.
_SETTING = lazy_regex(
    r"""(?<![\w.-])(?=(?:(--[\w.-]{1,64}) +(?!-)|([\w.-]{1,64})["']? ?[=:] ?)"""
    r"""(?:"([^"\n]{1,4096})"|'([^'\n]{1,4096})'|([^\s"'&;,]{1,4096})))"""
)


def is_credential(name: str, value: str) -> bool:
    """Whether a variable, a flag or a key of this name and value is a credential as a whole."""
    name = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")
    sure, token = _SURE.search(name), _TOKEN.search(name)
    if not (sure or token or _PERHAPS.search(name)) or _ABOUT_A_SECRET.search(name):
        return False
    random = _RANDOM.search(value) is not None
    if _PLAIN_SETTING.fullmatch(value) or _REFERENCE.search(value) or (_PATH.fullmatch(value) and not random):
        return False
    if sure:
        return True
    if _OTHER_MEANING.search(name):
        return False
    if token:
        return len(value) >= 6 and not re.fullmatch(r"\d{,11}|[a-z]{,7}", value)
    is_a_name = re.fullmatch(r"[a-z]{,15}|[a-z]+(?:[_/.][a-z]+\d?)+", value) is not None
    return random or (_KEY.search(name) is not None and len(value) >= 8 and not is_a_name)


def by_shape(text: str) -> Iterator[str]:
    """Credentials that can be recognised without a name: well-known token formats, and passwords in URLs."""
    yield from _SHAPES.findall(text)
    for pattern in _INSIDE:
        yield from (each for each in pattern.findall(text) if each.strip("*") and not _REFERENCE.search(each))


def in_text(text: str) -> Iterator[str]:
    """The credentials in a line of shell, a URL or a file of settings."""
    yield from by_shape(text)
    for flag, name, *spellings in _SETTING.findall(text):
        value = "".join(spellings)
        if value not in ("Bearer", "Basic") and is_credential(flag or name, value):
            yield value


def in_variable(name: str, value: str) -> Iterator[str]:
    """The whole value, if it is a credential, and those inside it."""
    if name.startswith(PREFIX) or is_credential(name, value):
        yield value
    yield from in_text(value)


def in_command(words: Sequence[str]) -> Iterator[str]:
    """The credentials in a command's words, such as what follows `--api-key`."""
    for before, word in zip(["", *words], words):
        name, equals, value = word.partition("=")
        # A line of shell may also begin with NAME=, and only its first word is the value.
        if equals and re.fullmatch(r"[\w.+-]+", name) and (name.startswith("-") or " " not in value):
            yield from in_variable(name, value)
        if re.fullmatch(r"--?[\w.-]+", before) and not word.startswith("-") and is_credential(before, word):
            yield word
        yield from in_text(word)


def of_process(variables: Mapping[str, str], command: Sequence[str]) -> set[str]:
    """The secrets among a process's variables and arguments."""
    found = {each for name, value in variables.items() for each in in_variable(name, value)}
    found.update(in_command(command))
    # A library decodes a URL's password before it uses it.
    return found | set(map(unquote, found))


def read_files(places: Iterable[str]) -> set[str]:
    """These text files, and all in these folders. One that cannot be read cannot be quoted by the script either."""
    texts = set()
    for place in places:
        inside = (os.path.join(folder, name) for folder, _, names in os.walk(place) for name in names)
        for path in filter(os.path.isfile, (place, *inside)):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                texts.add(file.read(_LARGEST_FILE).decode(errors="surrogateescape"))
    return {text for text in texts if "\0" not in text}
