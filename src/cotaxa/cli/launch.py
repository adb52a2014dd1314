"""Running Snakemake for `cotaxa run`: progress and findings on the terminal, the rest in a log."""

import argparse
import errno
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import psutil

from cotaxa.analyses.registry import ANALYSES
from cotaxa.cli import project
from cotaxa.errors import CotaxaError
from cotaxa.workflow.layout import EARLIER, ERROR_MARK
from cotaxa.workflow.outcome import findings, logs_since, new_findings

OWN = ".snakemake/cotaxa"

_STEPS = {
    "download": "Downloading",
    "table": "Reading and filtering the table",
    **{name: f"Running the {name} stage" for name in ANALYSES},
    "figures": "Drawing the figures",
    "report": "Writing the report",
}
_ASKS = r"-[a-z]?[nhlS][a-z]?|--(dry-?run|help|version|lint|unlock|list.*|.*summary|.*dag|.*graph)"
"""Arguments that ask Snakemake for an account, in place of a run."""


def launch(folder: Path, name: str, config: str, words: Sequence[str], *, verbose: bool) -> None:
    """Run dataset `name` in `folder`, with the text `config` and the user's `words` for Snakemake.

    The run reads a copy of its own. `config.yaml` is replaced once Snakemake has the folder's lock.
    """
    (folder / OWN).mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile("w", encoding="utf-8", suffix=".yaml", dir=folder / OWN) as copy:
        print(config, file=copy, flush=True)
        command = command_for(folder, f"{OWN}/{Path(copy.name).name}", words)
        if any(re.fullmatch(_ASKS, word) for word in words):
            project.save_config(folder, config)
            if subprocess.call(command, cwd=folder):
                raise CotaxaError("Snakemake stopped. Its output says why.")
        else:
            _run(command, folder, name, config, Path(copy.name).with_suffix(".log"), verbose)


def command_for(folder: Path, config: str, words: Sequence[str]) -> list[str]:
    # Snakemake heeds only the last `--configfile`, and without ours it would analyse the twins.
    parser = argparse.ArgumentParser("cotaxa run --", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    more, others = parser.parse_known_args(words)
    own = ["--configfile", config, *more.configfile, *project.workflow_options(folder)]
    return [sys.executable, "-m", "snakemake", *own, *others]


def _run(
    command: list[str], folder: Path, name: str, config: str, log: Path, verbose: bool
) -> None:
    results, steps, clock, said = folder / "results", dict(_STEPS), time.time(), ""
    aside = _moved_aside(results / name)
    with log.open("w") as output, log.open(errors="replace") as stream, _interrupting() as signals:
        started = log.stat().st_mtime  # by the clock of the file system, as the jobs' logs are
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdout=output,
            stderr=output,
            preexec_fn=_stay_up,
        )
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            said += (new := stream.read())
            if signals:  # the terminal may be gone
                continue
            print(new * verbose, end="", flush=True)
            for each in logs_since(results, started):
                if (step := each.name.partition(".")[0]) in steps and each.name in said:
                    project.save_config(folder, config)
                    print(f"[{time.time() - clock:4.0f} s] {steps.pop(step)}", flush=True)
    if "Directory cannot be locked" in said:
        log.unlink()
        raise CotaxaError(
            f"Another run is writing to {(results / name).resolve()}. Wait for it or, if it was "
            "killed, give this command once with `-- --unlock` at its end."
        )
    log = log.replace(folder / OWN / "run.log")
    if signals:
        sys.exit(128 + signals[0])
    project.save_config(folder, config)
    for place in sorted({path.parents[1] for path in _moved_aside(results / name) - aside}):
        print(f"The earlier models are now in {place}.")
    if process.returncode == 0 or any(
        f"/{name}/" in each for each in new_findings(results, started)
    ):
        print(f"\n{findings(results / name)}")
    if process.returncode != 0:
        raise _cause(said.splitlines(), log)


def _moved_aside(folder: Path) -> set[Path]:
    return set(folder.glob(f"**/{EARLIER}/*/*/*.json"))


@contextmanager
def _interrupting() -> Iterator[list[int]]:
    """Answer a request to stop as Ctrl-C does: jobs end, and Snakemake gives up its lock."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        if number != signal.SIGINT or not os.isatty(0):  # a terminal sends Ctrl-C to all itself
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    child.send_signal(signal.SIGINT)

    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # as by nohup
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _stay_up() -> None:
    """A closing terminal would end Snakemake at once, with its lock still in place."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _cause(lines: list[str], log: Path) -> Exception:
    refusals = (line.removeprefix(ERROR_MARK) for line in lines if line.startswith(ERROR_MARK))
    if message := " ".join(dict.fromkeys(refusals)):
        return CotaxaError(message)
    if shutil.disk_usage(log.parent).free < 2**20:
        return OSError(errno.ENOSPC, "No space left on device", str(log))
    first = next((n for n, line in enumerate(lines) if "error" in line.lower()), len(lines))
    said = " ".join(lines[first : first + 2]).strip()
    return CotaxaError(f"Snakemake stopped. {said[:200]}".rstrip(":. ") + f". See {log}.")
