"""The command line. Each command parses its flags, calls the library and prints."""

import errno
import io
import logging
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from scratchnmt import __version__
from scratchnmt.errors import UserError

COMMANDS = [
    "train",
    "translate",
    "evaluate",
    "score",
    "compare",
    "plot",
    "explain",
    "notes",
    "gradcheck",
    "practice",
    "import-course",
    "export-course",
    "check-course",
    "doctor",
]
"""In the order of `--help`. Each is the `command` of the module of its name."""


class Notices(logging.Handler):
    """Writes to whatever standard error is now: a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # a full disk or a closed pipe must not stop a run from saving
            print(prefix + record.getMessage(), file=sys.stderr, flush=True)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Report a user's mistake in a line or two, without a traceback."""
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "Out of memory. Lower --batch-size or --beam-size."
            ) from error
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly on a closed pipe
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from error


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="scratchnmt")
def main() -> None:
    """Neural machine translation from scratch, with every gradient derived by hand.

    Start with `scratchnmt train`, which learns a built-in corpus in under a minute.
    """
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    log = logging.getLogger("scratchnmt")
    log.handlers = [Notices()]
    log.setLevel(logging.INFO)
