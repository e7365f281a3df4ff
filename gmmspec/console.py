"""What the two commands share: results on standard output, and one clear line for each problem."""

import os
import signal
import sys
import warnings
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from gmmspec.errors import BackendError, StoreError

if TYPE_CHECKING:
    from cyclopts import App

# What bad input or a machine's shortcomings raise. Anything else is a bug, and keeps its traceback.
EXPECTED_ERRORS = (ValueError, OSError, MemoryError, BackendError, StoreError)
_BROKEN_PIPE = 141  # What a shell reports after SIGPIPE, a signal that Windows lacks.


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "not enough memory"


def run_command(name: str, app: "App", arguments: list[str] | None = None, hyphen: str = "-") -> NoReturn:
    """Run a command and exit: with 1 after an error, 2 after a wrong argument, and 130 after Ctrl-C.

    The parser takes a lone "-" for an option, so a command that accepts one names a stand-in as `hyphen`.
    """
    from cyclopts import CycloptsError

    words = [hyphen if word == "-" else word for word in (sys.argv[1:] if arguments is None else arguments)]
    say_once = cache(lambda text: print(f"{name}: {text}", file=sys.stderr))  # A file may be read twice.
    warnings.showwarning = lambda message, *_, **__: say_once(str(message))
    try:
        try:
            app(words, print_error=False, exit_on_error=False)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all that it wants, as with `| head`. Python's own last flush must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_BROKEN_PIPE)
    except CycloptsError as error:
        print(f"{name}: {' '.join(str(error).replace(hyphen, '-').split())}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except EXPECTED_ERRORS as error:
        sys.exit(f"{name}: {explain(error).replace(hyphen, '-')}")
    sys.exit(0)
