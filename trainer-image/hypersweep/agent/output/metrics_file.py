"""Reads the file that `spec.metrics.file` names, as it grows."""

import contextlib
import os

_CHUNK = 2**18


class MetricsFile:
    """Reads what is added to a file, which may not exist yet, or may hold an earlier trial's lines."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._position = 0
        self._ending = b""
        with contextlib.suppress(OSError), open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - 256))
            self._ending = file.read(256)
            self._position = file.tell()

    def read(self) -> bytes:
        """The next part of what has been added, or nothing."""
        try:
            with open(self._path, "rb") as file:
                file.seek(self._position - len(self._ending))
                if file.read(len(self._ending)) != self._ending:
                    # The file was written anew.
                    file.seek(0)
                    self._ending = b""
                chunk = file.read(_CHUNK)
                self._position = file.tell()
        except OSError:
            return b""
        self._ending = (self._ending + chunk)[-256:]
        return chunk
