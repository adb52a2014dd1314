"""What each feature costs through each interface, as one Markdown table.

A case is a whole command on two cores, with its imports and all processes that it starts. Rows go
to standard error as they are measured. The checkout of 0.2.0 needs its own `.venv` (`uv sync`).
"""

import argparse
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

from benchmarks import workflow_cases as cases
from benchmarks.measure import ROOT, Cost, command_cost, cpu_seconds, twins_counts
from benchmarks.r_mixtures import r_cpu_seconds
from benchmarks.workflow_cases import LARGE, SMALL, Case

PARTS = ("targets", "r", "python", "stages", "commands", "growth", "cuts", "studies", "extremes")
GROWTH = ((300, 100), (3_000, 100))
HEADER = """\
| Input | Interface | Feature | CPU (s) | Cold (s) | Wall (s) | GiB | Against | CPU (s) | Ratio |
|---|---|---|--:|--:|--:|--:|---|--:|--:|"""
FAILED = Cost(*[float("inf")] * 3)


class Row(NamedTuple):
    input: str
    interface: str
    feature: str
    cpu: float
    cold: float | None = None
    wall: float | None = None
    gib: float | None = None
    against: str | None = None
    their_cpu: float | None = None

    def __str__(self) -> str:
        failed = FAILED.cpu_seconds in (self.cpu, self.their_cpu)
        ratio = self.cpu / self.their_cpu if self.their_cpu and not failed else None
        return f"| {' | '.join(map(_cell, [*self, ratio]))} |"


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value or "")
    return "stopped" if value == FAILED.cpu_seconds else f"{value:.{(value < 100) + (value < 10)}f}"


@dataclass
class Checkout:
    """A version of cotaxa, with a work folder and caches of its own under `folder`."""

    root: Path
    folder: Path
    limit: int
    writes_bytecode: bool = True

    def cost(self, case: Case, *, cold: bool = False) -> Cost:
        work, log = self.folder / "work", self.folder / "log.txt"
        compiled = self.folder / ("cold" if cold else "warm")
        shutil.rmtree(self.folder / "cold", ignore_errors=True)
        if not case.follows:
            shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True, exist_ok=True)
        programs = Path(sys.executable).parent if self.root == ROOT else self.root / ".venv/bin"
        command = [
            *("timeout", "--kill-after=5", str(self.limit), "env"),
            f"NUMBA_CACHE_DIR={compiled}",
            f"PYTHONPYCACHEPREFIX={self.folder}/bytecode",
            f"PYTHONDONTWRITEBYTECODE={'' if self.writes_bytecode else 1}",
            str(programs / case.interface),
            *case.words,
        ]
        if case.interface == "snakemake":
            command += ["--directory", str(work), "--cores", "2"]
        elif case.words[0] == "run":
            command += ["--", "--cores", "2"]
        elif case.words[0] in ("simulate", "power"):  # neither replaces a file
            command += ["--out", f"{mkdtemp(dir=work)}/new.tsv"]
        try:
            return command_cost(command, self.root if case.interface == "snakemake" else work, log)
        except CalledProcessError as error:
            said = f"status {error.returncode} in {self.root}:\n{log.read_text()[-600:]}"
            print(f"{case[:3]} ended with {said}", file=sys.stderr)
            return FAILED

    def warm_cost(self, case: Case) -> Cost:
        """A case that had to compile something runs again, unless that is lost in its length."""
        before = set(self.folder.glob("warm/*/*.nbc"))
        cost = self.cost(case)
        compiled = set(self.folder.glob("warm/*/*.nbc")) - before
        return self.cost(case) if compiled and cost.cpu_seconds < 100 else cost

    def drop_bytecode(self) -> None:
        """Keep only the standard library's, as in a new `.venv`."""
        self.writes_bytecode = False
        for place in (self.root, Path(sys.prefix)):
            shutil.rmtree(self.folder / "bytecode" / place.relative_to("/"), ignore_errors=True)


@dataclass
class Benchmark:
    """Each of `PARTS` is a method."""

    folder: Path
    options: argparse.Namespace
    checkouts: list[Checkout]
    costs: dict[tuple[str, ...], Cost] = field(default_factory=dict)

    def first_run(self) -> Row:
        """As after an install, with no bytecode and no compiled code. It fills both caches."""
        case = cases.whole_run(SMALL, self.folder)
        ours, *theirs = (each.cost(case) for each in self.checkouts)
        for checkout in self.checkouts if self.options.no_bytecode else ():
            checkout.drop_bytecode()
        against = ("0.2.0", theirs[0].cpu_seconds) if theirs else (None, None)
        return Row(*case[:2], "run, the first after installing", ours[0], None, *ours[1:], *against)

    def targets(self) -> Iterator[Row]:
        return self._rows(cases.targets(self.folder))

    def r(self) -> Iterator[Row]:
        theirs = r_cpu_seconds(twins_counts())
        yield self._against(cases.TWINS, "R's mixtures, k = 1 to 7", theirs)

    def python(self) -> Iterator[Row]:
        return self._rows(
            case for size in (SMALL, LARGE) for case in cases.python(size, self.folder)
        )

    def stages(self) -> Iterator[Row]:
        return self._rows(
            case for size in (SMALL, LARGE) for case in cases.stages(size, self.folder)
        )

    def commands(self) -> Iterator[Row]:
        return self._rows(
            case for size in (SMALL, LARGE) for case in cases.commands(size, self.folder)
        )

    def growth(self) -> Iterator[Row]:
        """Calls are timed in this process, since imports would flatter their ratios."""
        scopes: list[dict[str, Any]] = [{}, {}, {}]
        for size, scope in zip((SMALL, *GROWTH), scopes, strict=True):
            table, metadata = cases.simulated(*size, self.folder)
            exec(cases.SETUP.format(table=table, metadata=metadata), scope)
        fewer, more = map(cases.name_of, GROWTH)
        for name, code in cases.PYTHON.items():
            if code:
                _, before, after = (cpu_seconds(partial(exec, code, each))[0] for each in scopes)
                yield Row(more, "call", name, after, against=fewer, their_cpu=before)
        short, long = (cases.whole_run(size, self.folder) for size in GROWTH)
        yield self._against(long, fewer, self._ours(short).cpu_seconds)

    def cuts(self) -> Iterator[Row]:
        return self._rows(cases.cuts(self.folder))

    def studies(self) -> Iterator[Row]:
        return self._rows(cases.studies())

    def extremes(self) -> Iterator[Row]:
        sizes = filter(lambda size: self._is_chosen(cases.name_of(size)), cases.EXTREMES)
        return self._rows(cases.in_snakemake(size, self.folder) for size in sizes)

    def _is_chosen(self, name: str) -> bool:
        return bool(re.search(self.options.inputs, name))

    def _rows(self, listed: Iterable[Case]) -> Iterator[Row]:
        ours, *released = self.checkouts
        for case in (case for case in listed if self._is_chosen(case.input)):
            is_cold = case.cold and not self.options.warm_only
            cold = ours.cost(case, cold=True).cpu_seconds if is_cold else None
            self.costs[case[:3]] = cost = ours.warm_cost(case)
            row = Row(*case[:3], cost.cpu_seconds, cold, *cost[1:])
            if released and not case.is_new:
                row = row._replace(against="0.2.0", their_cpu=released[0].warm_cost(case)[0])
            yield row

    def _ours(self, case: Case) -> Cost:
        return self.costs.get(case[:3]) or self.checkouts[0].warm_cost(case)

    def _against(self, case: Case, name: str, theirs: float) -> Row:
        cost = self._ours(case)
        return Row(*case[:3], cost.cpu_seconds, None, *cost[1:], name, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    add("--released", type=_folder, metavar="DIR", help="a checkout of 0.2.0, to compare with")
    add("--inputs", default="", metavar="REGEX", help="only these, as in '60 x 15|hmp-v35'")
    add("--limit", type=int, default=900, metavar="SECONDS", help="stop a command after this long")
    add("--warm-only", action="store_true", help="skip the runs with no compiled code")
    about = "as under PYTHONDONTWRITEBYTECODE, which many containers set"
    add("--no-bytecode", action="store_true", help=about)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    with TemporaryDirectory() as name:
        roots = enumerate(filter(None, [ROOT, options.released]))
        checkouts = [Checkout(root, Path(name, str(n)), options.limit) for n, root in roots]
        benchmark = Benchmark(Path(name), options, checkouts)
        print(*(rows := [benchmark.first_run()]), file=sys.stderr)
        for part in options.parts or PARTS:
            for row in getattr(benchmark, part)():
                print(row, file=sys.stderr)
                rows.append(row)
    print(HEADER, *rows, sep="\n")
    if any(FAILED.cpu_seconds in (row.cpu, row.cold) for row in rows):
        raise SystemExit(1)


def _folder(text: str) -> Path:
    return Path(text).resolve(strict=True)


if __name__ == "__main__":
    main()
