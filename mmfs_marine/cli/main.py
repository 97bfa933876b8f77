"""Entry point. Each command is a module here with `add_arguments` and `run`.

A command imports what it needs inside `run`, so that `--help` answers at once.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from mmfs_marine import __version__

COMMANDS = ("check", "fit", "detect", "evaluate", "review", "export", "discover", "install-host")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="mmfs-marine", description="Find and count marine animals from a few pictures of each."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"mmfs_marine.cli.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    return run_command(args.run, args)


def run_command(run: Callable[[argparse.Namespace], int | None], args: argparse.Namespace) -> int:
    """Turn what the user can put right into a message and an exit status."""
    from mmfs_marine.structures import InputError

    try:
        return run(args) or 0
    except (InputError, OSError) as error:
        print(f"mmfs-marine: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mmfs-marine: interrupted", file=sys.stderr)
        return 130
