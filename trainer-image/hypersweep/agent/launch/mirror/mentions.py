"""Which files a trial's command, variables and code mention, and so which of them it may write."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.sources.code import Code

_RUN_GIT = ("git", "wandb", "mlflow", "clearml", "comet_ml", "neptune", "sacred", "aim", "dvc", "dvclive")
_WORD = lazy_regex(r"[^\W\d_]+")
_CLIMBING_PATH = lazy_regex(r"(?<![\w./])(?:\.\./)+[\w.-]+")
_ABSOLUTE_PATH = lazy_regex(r"(?<![\w./})])/[\w./-]+")


class Mentions:
    """Each answer is worked out when it is first needed."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], code: Code) -> None:
        self._folder = code.folder
        self._opaque = code.opaque
        self._variables = list(environment.values())
        sources = [*code.files.values(), *code.inline]
        self._libraries = code.libraries
        texts = [text for source in sources for text, _ in source.literals]
        texts += [source.text for source in sources if source.kind != "python"]
        self._text = "\n".join([*command, *code.files, *texts])

    def outside(self) -> set[str]:
        """The files and folders that paths such as `../results/best.pt` lead to from the working folder."""
        paths = _CLIMBING_PATH.findall(self._text) if "../" in self._text else ()
        return {os.path.normpath(os.path.join(self._folder, path)) for path in paths}

    def includes(self, path: str) -> bool:
        """Whether the first word of the file's name is mentioned: `model_{epoch}.pt` may be `model_7.pt`."""
        word = _WORD.search(os.path.basename(path))
        return word is not None and word[0] in self._words

    def may_write(self, path: str) -> bool:
        """Code that could not be read may write any file."""
        return self._opaque or self.includes(path)

    @functools.cached_property
    def may_run_git(self) -> bool:
        """Experiment trackers run git to record the state of the code."""
        return self._opaque or "git" in _WORD.findall(self._text) or not self._libraries.isdisjoint(_RUN_GIT)

    def is_shared_on_purpose(self, path: str) -> bool:
        """An absolute path means the same file to every trial, as a volume does to pods."""
        return os.path.join(path, "").startswith(self._absolute_paths)

    @functools.cached_property
    def _words(self) -> set[str]:
        return set(_WORD.findall("\n".join([self._text, *self._variables])))

    @functools.cached_property
    def _absolute_paths(self) -> tuple[str, ...]:
        paths = {os.path.join(each, "") for each in _ABSOLUTE_PATH.findall("\n".join([self._text, *self._variables]))}
        # The working folder and its parents are mentioned for other reasons, as in HOME and PWD.
        return tuple(path for path in paths if not os.path.join(self._folder, "").startswith(path))
