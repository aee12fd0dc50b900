"""The entry point of `ppl-models`: run a command, and map its outcome to an exit code."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ppl_models.cli.parser import build_parser
from ppl_models.errors import ConvergenceWarning, DataError, ModelWarning

_NOT_WRITTEN, _BAD_INPUT, _NOT_CONVERGED, _INTERRUPTED = 1, 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv[1:]`, and return its exit code."""
    options = vars(build_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # an id may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        name = options.pop("command")
        # Imported lazily, so that --help and check do not import PyMC.
        run_command = getattr(import_module(f"ppl_models.cli.commands.{name}"), f"run_{name}")
        with warnings.catch_warnings():
            for category in (ModelWarning, ConvergenceWarning):  # the summary ends with these
                warnings.simplefilter("ignore", category)
            return 0 if run_command(**options) else _NOT_CONVERGED
    except DataError as error:
        return _report_failure(str(error), _BAD_INPUT)
    except OSError as error:
        message = f"Cannot write {error.filename}: {error.strerror}."
        return _report_failure(message if error.filename else str(error), _NOT_WRITTEN)
    except KeyboardInterrupt:
        return _report_failure("Interrupted. Unfinished work was not saved.", _INTERRUPTED)


def _report_failure(message: str, exit_code: int) -> int:
    print(f"ppl-models: {message}", file=sys.stderr)
    return exit_code
