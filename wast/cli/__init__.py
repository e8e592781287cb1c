"""The `wast` command. Each command imports its heavy modules when it runs, so help is instant."""

import sys
from importlib import import_module
from io import TextIOWrapper

import typer

from wast.cli.plugins import with_plugins
from wast.errors import InputError

# Command name to the module of wast.cli whose `main` it runs.
COMMANDS = {
    "app": "app",
    "train": "train",
    "evaluate": "evaluate",
    "recipe": "recipe",
    "predict": "predict",
    "bench": "bench",
    "import": "import_",
    "export": "export",
}


def main(only: str | None = None) -> None:
    """Run `wast`, or `only` one of its commands as a program of its own."""
    if isinstance(sys.stdout, TextIOWrapper):
        # Windows pipes and redirects in a code page, which lacks arrows and many file names.
        sys.stdout.reconfigure(errors="backslashreplace")
    program = typer.Typer(
        help="Forecast sequences in wavelet space.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [only] if only else COMMANDS:
        program.command(name)(with_plugins(import_module(f"wast.cli.{COMMANDS[name]}").main))
    try:
        program()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
