"""The user's files that a command runs: their digests, and which parameters they may read."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.sources.files import Source, digest_of, read_source
from hypersweep.agent.sources.libraries import small_package_text

# On a cluster, each variable that `envFrom` takes from a ConfigMap is given to the agent again under this prefix.
COMPARED_PREFIX = "HYPERSWEEP_COMPARED_FROM_"
# A name that ends early, such as "HYPERSWEEP_PARAM_" or f"HYPERSWEEP_{name}", is completed while the script runs.
_VARIABLE = lazy_regex(r"HYPERSWEEP(?:_PARAMS?(?:_\w*)?|_?(?!\w))")


def parameter_variable(name: str) -> str:
    """The variable that holds a parameter: HYPERSWEEP_PARAM_MODEL_DEPTH for `model.depth`."""
    return "HYPERSWEEP_PARAM_" + re.sub(r"[^A-Z0-9]", "_", name.lstrip("-").upper())


class Code:
    """Files are named as the command and the imports reach them from `folder`, which is the same in every worker."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files: dict[str, Source] = {}
        # The code given to `python -c` or `sh -c`, which is part of the command and so has no digest.
        self.inline: list[Source] = []
        # The user's modules that were imported, and the places where the other imports may be installed.
        self.modules: dict[tuple[str, str], list[str]] = {}
        self.libraries: set[str] = set()
        self.sites: set[str] = set()
        # Whether some of what runs could not be read, as with a binary or an installed module.
        self.opaque = False
        self._variables: dict[str, str] = {}
        self._copied = False

    @property
    def digests(self) -> dict[str, str]:
        """A digest for each file, as it was when it was found."""
        return {**{name: source.digest for name, source in self.files.items()}, **self._variables}

    def add_variables(self, environment: Mapping[str, str]) -> None:
        """Adds a digest, `$NAME`, for each variable whose value can change while the manifest does not."""
        names = filter(None, environment.get("HYPERSWEEP_COMPARED_VARIABLES", "").split(","))
        self._variables = {f"${name}": digest_of(repr(environment.get(name))) for name in names}
        copies = sorted(item for item in environment.items() if item[0].startswith(COMPARED_PREFIX))
        if copies:
            self._variables["envFrom"] = digest_of(repr(copies))

    def use_copies(self, folder: str) -> None:
        """The trial runs from copies in this folder, which no later edit reaches."""
        self.files = {name: read_source(folder, name) or source for name, source in self.files.items()}
        self._copied = True

    def edited(self) -> dict[str, str]:
        """The new digest of each file of code that has changed since. A late import may have read the new text."""
        names = [name for name, source in self.files.items() if source.kind != "config"]
        now = {name: read_source(self.folder, name) for name in names if os.path.isabs(name) or not self._copied}
        return {name: new.digest for name, new in now.items() if new and new.digest != self.files[name].digest}

    def may_read(self, parameters: Collection[str]) -> set[str]:
        """Those that the code may take from the HYPERSWEEP_PARAM variables. All of them, if that cannot be told."""
        if self.opaque or not parameters:
            return set(parameters)
        texts = [source.text for source in (*self.files.values(), *self.inline)]
        texts += [small_package_text(os.path.join(site, name)) for site in self.sites for name in self.libraries]
        named = {name for text in texts if "HYPERSWEEP" in text for name in _VARIABLE.findall(text)}
        if any(not re.fullmatch(r"HYPERSWEEP_PARAM_\w*[^_]", name) for name in named):
            return set(parameters)
        return {name for name in parameters if parameter_variable(name) in named}
