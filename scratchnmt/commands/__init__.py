"""The command line. Each command parses its flags, calls the library and prints."""

import errno
import io
import logging
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from keyword import iskeyword
from typing import Any, NoReturn

import click

from scratchnmt import __version__
from scratchnmt.errors import UserError
from scratchnmt.training.interrupts import ENDING_SIGNALS, handling

SECTIONS = {
    "Start here": ["train", "translate", "evaluate", "doctor"],
    "Study": ["notes", "explain", "gradcheck", "practice"],
    "Look closer at a corpus or a model": ["inspect", "plot", "compare", "score", "tokenize"],
    "Get and share a model": ["import", "export", "pack", "serve"],
    "The CS224N assignment": ["check-course", "import-course", "export-course"],
}
"""The headings of `--help`. Each name is the `command` of the module of that name."""
COMMANDS = [name for names in SECTIONS.values() for name in names]


class Notices(logging.Handler):
    """Writes to whatever standard error is now: a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # a full disk or a closed pipe must not stop a run from saving
            print(prefix + record.getMessage(), file=sys.stderr, flush=True)


class Closed(io.TextIOBase):
    """Stands for a standard stream that was closed when the program began."""

    def __init__(self, name: str) -> None:
        self.name = name

    def refusal(self) -> UserError:
        return UserError(f"Standard {self.name} is closed. Use a file or a pipe.")

    @property
    def buffer(self) -> NoReturn:
        raise self.refusal()

    def write(self, text: str) -> NoReturn:
        raise self.refusal()


class Ended(SystemExit):
    """A signal that ends the program, raised so that unfinished files are removed first."""


def end(number: int, frame: object) -> NoReturn:
    raise Ended(128 + number)


class Commands(click.Group):
    def main(self, *arguments: Any, **settings: Any) -> Any:
        sys.stdin, sys.stdout = sys.stdin or Closed("input"), sys.stdout or Closed("output")
        sys.stderr = sys.stderr or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
        try:
            with handling(end, *ENDING_SIGNALS):
                return super().main(*arguments, **settings)
        except Ended as ended:
            signal.raise_signal(ended.args[0] - 128)  # so that the parent sees what it was
            raise
        except UserError as error:  # from --help or --version, which come before `invoke`
            sys.exit(f"Error: {error}")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(90)) for c in commands]
                )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name)
        command: click.Command = import_module(f"{__name__}.{module}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Report a user's mistake in a line or two, without a traceback."""
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except ImportError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise click.Abort from error  # how an extension module passes Ctrl-C on
            cause = str(error).strip().partition("\n")[0]
            raise click.ClickException(
                f"A library cannot be imported ({cause}). `scratchnmt doctor` says more."
            ) from error
        except MemoryError as error:
            raise click.ClickException(
                "Out of memory. Lower --batch-size or --beam-size."
            ) from error
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly on a closed pipe
            if os.name == "nt" and error.errno == errno.EINVAL and not error.filename:
                raise BrokenPipeError(errno.EPIPE, "Closed pipe") from error  # as Windows says it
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
    log = logging.getLogger("scratchnmt")
    log.handlers = [Notices()]
    log.setLevel(logging.INFO)
