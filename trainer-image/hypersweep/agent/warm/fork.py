"""Runs the user's program in a fork, as a new interpreter would, from its first line to its exit code."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import ctypes
import gc
import io
import os
import runpy
import signal
import sys
import tempfile
import threading
import time
from importlib.machinery import BuiltinImporter, SourceFileLoader
from typing import Any, Callable, NoReturn

from hypersweep.agent.warm.program import Program, first_path_entry

_LIBC = ctypes.CDLL(None)


def run_as_main(program: Program, command: list[str], refresh: Callable[[list[str]], None]) -> NoReturn:
    """Never returns, nor raises."""
    # The module itself stays, because preloaded ones, such as multiprocessing, hold on to it.
    namespace = vars(sys.modules["__main__"])
    namespace.clear()
    namespace.update(dict.fromkeys(("__doc__", "__package__", "__spec__")))
    namespace.update(__name__="__main__", __builtins__=builtins, __loader__=BuiltinImporter, __annotations__={})
    sys.argv[:] = [program.option or program.target, *program.arguments]
    sys.orig_argv = command
    sys.path_importer_cache.pop("", None)
    tempfile.tempdir = None
    time.tzset()
    try:
        refresh(command)
        sys.path[:0] = first_path_entry(program, os.getcwd())
        _execute(program, namespace)
        code = 0
    except SystemExit as exit:
        code = _exit_code(exit.code)
    except BaseException as error:
        code = _show(error)
    _shut_down(namespace, code)


def _execute(program: Program, namespace: dict[str, Any]) -> None:
    if program.option == "-m":
        # What the interpreter itself calls. The public run_module would swap __main__ for a temporary module.
        runpy._run_module_as_main(program.target)  # type: ignore[attr-defined]
    elif program.option == "-c":
        exec(compile(program.target, "<string>", "exec", dont_inherit=True), namespace)
    else:
        path = os.path.join(os.getcwd(), program.target)
        namespace.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, namespace)


def _exit_code(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    print(code, file=sys.stderr)
    return 1


def _show(error: BaseException) -> int:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error.with_traceback(frames), frames
    if sys.version_info >= (3, 12):
        sys.last_exc = error
    sys.excepthook(type(error), error, frames)
    return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1


def _shut_down(namespace: dict[str, Any], code: int) -> NoReturn:
    """Does what a program can notice of the interpreter's exit, but leaves the slow teardown of torch to the kernel."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        # Finalisers may use what the script imported or defined, so its other objects go first.
        for name, value in list(namespace.items())[::-1]:
            if not name.startswith("__") and not callable(value) and type(value) is not type(sys):
                namespace[name] = None
        value = None
        gc.collect()
        _LIBC.fflush(None)
        _close_files()
    finally:
        if code < 0:
            signal.signal(-code, signal.SIG_DFL)
            os.kill(os.getpid(), -code)
        os._exit(code)


def _close_files() -> None:
    # The parent's objects are frozen, and so are not listed.
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if io.IOBase.__base__ in kind.__mro__}
    for file in sorted((each for each in objects if type(each) in kinds), key=_depth):
        # Closing a reader would wait for a daemon thread that is blocked in it.
        with contextlib.suppress(Exception):
            if file.writable():
                file.close()


def _depth(file: io.IOBase) -> int:
    """Text may pass through a compressor, then a buffer, then a raw file, and each must outlive the one before."""
    if isinstance(file, io.RawIOBase):
        return 3
    return 2 if isinstance(file, (io.BufferedWriter, io.BufferedRandom)) else int(not isinstance(file, io.TextIOBase))
