"""The entry point: choosing a subcommand, and ending a refusal in one line."""

import argparse
import os
import sys
from collections.abc import Sequence

from cotaxa import __version__
from cotaxa.cli import assign, combine, inspect, power, probability, run, simulate
from cotaxa.errors import CotaxaError, explain
from cotaxa.process import dedicate

COMMANDS = {
    "run": run,
    "inspect": inspect,
    "simulate": simulate,
    "probability": probability,
    "assign": assign,
    "power": power,
    "combine": combine,
}


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="cotaxa", description="Models, networks and community types from a microbiome table."
    )
    top.add_argument("--version", action="version", version=f"cotaxa {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the command line, and no call from another program
        dedicate()
    words = list(sys.argv[1:] if arguments is None else arguments)
    end = words.index("--") if words[:1] == ["run"] and "--" in words else len(words)
    args = parser().parse_args(words[:end])
    args.snakemake = words[end + 1 :]
    try:
        args.command(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `cotaxa assign ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (CotaxaError, OSError, MemoryError) as error:
        print(f"cotaxa: {explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
