"""The command line. Its modules import nothing heavy until a command runs, so that --help is instant."""

import atexit
import errno
import gc
import io
import os
import re
import sys
from typing import Any

import click

import icselect
from icselect.cli import costing, fitting, utilities
from icselect.errors import Error

INTERRUPTED = 130  # the shell's status for Ctrl-C
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

COMMANDS = [
    *fitting.COMMANDS,
    *costing.COMMANDS,
    utilities.compare,
    utilities.tradeoff,
    utilities.families,
    utilities.example,
]


class Refusal(click.ClickException):
    exit_code = 2


class App(click.Group):
    """Ends in a message, never a traceback. Click itself ends quietly at a closed pipe."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            from icselect.output.section import printable

            message = _with_options_of(self.commands[str(ctx.invoked_subcommand)], str(error))
            raise Refusal("\n".join(map(printable, message.split("\n")))) from error
        except MemoryError as error:
            raise Refusal(
                "There is not enough memory for this. Try fewer rows, terms or families."
            ) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


def _with_options_of(command: click.Command, message: str) -> str:
    """The library's `max_terms` and zeros="drop" as --max-terms and --zeros drop."""
    flags = {str(own.name): own.opts[0] for own in command.params if isinstance(own, click.Option)}

    def spelled(found: re.Match[str]) -> str:
        name, value = found[1] or found[2], found[3]
        # `nboot` could be --nboot or --interval-nboot.
        if name not in flags or any(other.endswith(f"_{name}") for other in flags):
            return found[0]
        return (
            flags[name]
            if value is None
            else f"{flags[name]} {value if value.isidentifier() else repr(value)}"
        )

    return re.sub(r'(?<!\S)(?:`(\w+)`|(\w+)="([^"]*)")', spelled, message)


app = App(
    "icselect",
    commands=COMMANDS,
    help="Choose a statistical model by AIC or BIC, and defend the choice.",
    epilog="\b\nTry:\n"
    "  icselect severity example:claims loss --deductible deductible --limit limit\n"
    '  icselect counts example:santiago "operations ~ lower + vendors"',
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        # Options carry their Python names, so --zero_truncated is --zero-truncated.
        "token_normalize_func": lambda name: name.replace("_", "-"),
    },
)
click.version_option(icselect.__version__, prog_name="icselect")(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the console cannot show must not end the run
    # Sweeps of the libraries' objects, as they are imported and at exit, are a fifth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        # On Windows click would expand a quoted pattern, and any * in a formula, into file names.
        app(prog_name="icselect", windows_expand_args=False)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        failure = Refusal(f"Cannot write the output: {error.strerror}.")
        failure.show()
        sys.exit(failure.exit_code)
