"""The entry point: runs a command and turns its ending into an exit code."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import TextIO

from fasttree._cli.flags import parse_arguments
from fasttree._cli.messages import MissingFlagError, UserError, note

# The last three are a shell's for SIGINT, SIGPIPE and SIGTERM.
EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_WRONG_FLAG = 2  # As argparse gives.
EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141
EXIT_TERMINATED = 143


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # Otherwise another program is calling.
        _take_over_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks should not cost the user the whole result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _run(argv)
        finally:
            sys.stdout.flush()  # Here a failed write can still be handled; at exit it cannot.
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        _discard_output(sys.stdout, sys.stderr)
        return EXIT_PIPE_CLOSED
    except OSError as error:  # Such as a full disk under standard output.
        _discard_output(sys.stdout)
        return _fail(str(error))
    except UserError as error:
        return _fail(str(error), EXIT_WRONG_FLAG if isinstance(error, MissingFlagError) else EXIT_FAILURE)
    except MemoryError:
        return _fail("out of memory. Try fewer rows, fewer columns (--drop) or a lower --max-depth.")
    return EXIT_SUCCESS


def _run(argv: Sequence[str] | None) -> None:
    arguments = parse_arguments(argv)
    if arguments.threads and "polars" not in sys.modules:
        # polars sizes its pool only once.
        os.environ["POLARS_MAX_THREADS"] = str(min(arguments.threads, os.cpu_count() or 1))
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *origin, **more: note(str(message))
        # Imported only now, because it loads polars.
        import_module(f"fasttree._cli.commands.{arguments.command}").run(arguments)


def _take_over_process() -> None:
    # The estimators would import scikit-learn for its base classes, which takes longer than most commands.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # An exception lets an unfinished output file be removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(EXIT_TERMINATED))


def _fail(message: str, code: int = EXIT_FAILURE) -> int:
    note(f"fasttree: error: {message}")
    return code


def _discard_output(*streams: TextIO) -> None:
    """Python flushes the streams again at exit, and would report the failed write a second time."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in streams:
        os.dup2(nowhere, stream.fileno())
