"""The command line. `commands` has the table of commands."""

import gc
import os
import re
import sys
from io import TextIOWrapper
from typing import Annotated, NoReturn

import typer

import siamfc
from siamfc.cli.commands import LazyCommandGroup
from siamfc.errors import InputError, MissingExtraError
from siamfc.system.console import BestEffortStream, configure_console
from siamfc.system.interrupts import EXIT_INTERRUPTED, raise_on_interrupt

# A URL with credentials or a query, possibly after pathlib has collapsed its double slash.
SENSITIVE_URL_PATTERN = re.compile(r"\b([a-zA-Z]{3,}):/(.*@\S*|\S*[?=]\S*)")

app = typer.Typer(
    cls=LazyCommandGroup,
    description="Draw a box around any object, and track it. Start with `siamfc demo`.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"siamfc {siamfc.__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. An error that the user can correct is printed as one line, without a traceback."""
    # The modules loaded so far live until exit, so the garbage collector need not scan them.
    gc.freeze()
    sys.stderr = BestEffortStream(sys.stderr)
    configure_console()
    # Piped data contains users' names, whatever the locale's encoding is.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with raise_on_interrupt():
            sys.exit(app(sys.argv[1:] or ["--help"], prog_name="siamfc", standalone_mode=False))
    except KeyboardInterrupt, typer.Abort:
        sys.exit(EXIT_INTERRUPTED)
    except typer.TyperException as error:
        _exit_with_error(f"{error.format_message()} See --help.", error.exit_code)
    except MissingExtraError as error:
        # `./run` sets this variable to its own path. It installs the extra and starts the command again.
        if launcher := os.environ.pop("SIAMFC_LAUNCHER", None):
            os.execv(launcher, [launcher, "--extra", error.extra, "siamfc", *sys.argv[1:]])
        _exit_with_error(str(error))
    except InputError as error:
        _exit_with_error(str(error))
    except OSError as error:
        filename = f": {str(error.filename).removeprefix('file:')}" if error.filename else ""
        _exit_with_error(f"{error.strerror or error}{filename}.")


def _exit_with_error(message: str, exit_code: int = 1) -> NoReturn:
    # An error from a data-loading worker contains its traceback, whose last line is the type and the message.
    line = re.sub(r"^siamfc\.errors\.\w+: ", "", message.strip().splitlines()[-1])
    print("siamfc: " + SENSITIVE_URL_PATTERN.sub(r"\1://...", line), file=sys.stderr)
    sys.exit(exit_code)
