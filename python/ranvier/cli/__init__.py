"""The `ranvier` command."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec

from ranvier.cli.terminal import complain
from ranvier.power import PACKAGES

MISTAKE, MISUSE, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A mistake gets one line, and no traceback."""
    modules = {package: package.replace("scikit-", "sk").replace("-", "_") for package in PACKAGES.split()}
    if missing := [package for package, module in modules.items() if find_spec(module) is None]:
        complain("error", f"the ranvier command needs more packages: pip install {' '.join(missing)}")
        return MISTAKE
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments in ([], ["fleet"]):
        arguments.append("--help")
    try:
        from ranvier.cli.app import app

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: complain("warning", str(message))
            return (
                app(["info"] if arguments == ["--version"] else arguments, prog_name="ranvier", standalone_mode=False)
                or 0
            )
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        complain("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, FloatingPointError, MemoryError, ModuleNotFoundError) as error:
        complain("error", str(error) or "there is not enough memory")
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer's releases differ in the class of a usage error
            raise
        complain("error", error.format_message())
        return MISUSE
    return MISTAKE
