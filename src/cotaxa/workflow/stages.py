"""An analysis as a job: what it is given, and how its result is kept."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from cotaxa.analyses.analysis import Analysis
from cotaxa.files import PathLike, write_text, write_tsv
from cotaxa.parallel import gather, run_tasks
from cotaxa.workflow.digests import versions
from cotaxa.workflow.jobs import Failure, attempt, building, load, save, succeeded
from cotaxa.workflow.layout import ERROR_MARK, FAILURES, FILES, RECORD, RESULT
from cotaxa.workflow.prepared import Entry, Prepared, naming_table
from cotaxa.workflow.records import Record

T = TypeVar("T")


class Stage:
    """`inputs` has the work of the `table` and of earlier stages by name, and any `shares`."""

    def __init__(self, analysis: Analysis, entry: Entry, inputs: Mapping[str, Any]) -> None:
        prepared = Prepared.load(inputs["table"], entry)
        self.analysis, self.inputs = analysis, inputs
        self.dataset = prepared.dataset(analysis, entry)
        self.settings: Any = analysis.settings(**entry.get(analysis.name, {}))
        self.seed: int = entry["seed"]
        with naming_table(entry):
            analysis.check(self.dataset, entry)
        used = {part: entry.get(part) for part in analysis.design}
        used |= {key: entry.get(key) for key in ("seed", *analysis.options, analysis.name)}
        self.used = {key: value for key, value in used.items() if value is not None}

    def given(self) -> dict[str, Any]:
        """The seed, and the results that this stage builds on or, if they succeeded, follows."""
        names = (*self.analysis.requires, *self.analysis.follows)
        found = {name: load(Path(self.inputs[name], RESULT)) for name in self.inputs.keys() & names}
        followed = {name: each for name, each in found.items() if not isinstance(each, Failure)}
        required = {name: succeeded(found[name]) for name in self.analysis.requires}
        return {"seed": self.seed, **followed, **required}

    def run_tasks(self, tasks: Callable[..., Any], combine: Callable[..., T], threads: int) -> T:
        """Combine the results of the stage's tasks, from the jobs that shared them or this one."""
        given = self.given()
        if shares := self.inputs.get("shares"):
            done = gather(succeeded(load(path)) for path in shares)
        else:
            every = tasks(self.dataset, self.settings, **given)
            done = run_tasks(every, self.analysis.name, threads=threads)
        return combine(self.dataset, self.settings, done, threads=threads, **given)

    def save(self, compute: Callable[[], object], work: PathLike) -> None:
        """Keep the result of `compute` with its files. If it fails, its outputs hold the reason."""
        with building(work) as folder:
            files = folder / FILES

            def written() -> object:
                result = compute()
                self.analysis.module("stage").write(result, self.dataset.table, files)
                return result

            write_text("", folder / FAILURES)
            if isinstance(result := attempt(written), Failure):
                shutil.rmtree(files, ignore_errors=True)
                reason = f"The {self.analysis.name} stage failed. {result.reason}"
                write_text(f"{ERROR_MARK}{reason}\n", folder / FAILURES)
                for name in self.analysis.folders:
                    write_text(reason + "\n", files / name / "FAILED.txt")
                for name in self.analysis.files:
                    write_tsv(pd.DataFrame({"failed": [reason]}), files / name)
            for name in self.analysis.folders:
                (files / name).mkdir(parents=True, exist_ok=True)
            save(result, folder / RESULT)
            Record(settings=self.used, versions=versions()).save(folder / RECORD)
