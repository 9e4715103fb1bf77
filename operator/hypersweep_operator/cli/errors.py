"""Prints an error that the user can fix as one line, with no traceback, and exits non-zero."""

import io
import os
import sys
from typing import Any

from typer.core import TyperGroup


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        from hypersweep_operator.api.base import UserError

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except UserError as error:
            sys.exit(str(error))
        except BrokenPipeError:
            # Python flushes once more as it exits, which would raise the same error again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit("The output was closed before all of it was written.")
        except OSError as error:
            sys.exit(f"{error.filename}: {error.strerror}." if error.filename else str(error))
