"""Where each step of a run does its work.

The folder's name is a digest of all that decides the step's result. So work is out of date exactly
when its folder is missing, wherever the results were copied or restored from.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from cotaxa.analyses.analysis import DESIGN_PARTS
from cotaxa.analyses.registry import ANALYSES
from cotaxa.errors import CotaxaError
from cotaxa.workflow.config import Config, downloads, local_files, own_stages, whole_of, with_parts
from cotaxa.workflow.digests import code_digest, file_digest, text_digest
from cotaxa.workflow.fetched import generation
from cotaxa.workflow.layout import FILES

RESULTS = Path("results")


class Plan:
    """A dataset's steps are its downloads, `table`, each stage, `figures` and `report`."""

    def __init__(self, config: Config, results: Callable[[], Path] = lambda: RESULTS) -> None:
        """`results` gives the results folder as jobs see it, which a module may have moved."""
        self.config, self.results = config, results
        self.digest = cache(self._digest)
        self.generation = cache(lambda name, step: generation(results() / name, step))

    def work(self, name: str, step: str, results: Path = RESULTS) -> str:
        """One job prepares all of a dataset's tables, which share its design."""
        owner = whole_of(name) if step == "table" else name
        return f"{results}/{owner}/work/{step}/{self.digest(owner, step)}"

    def before(self, name: str, step: str) -> list[tuple[str, str]]:
        """The datasets and steps whose work this step reads."""
        dataset = self.config.datasets[name]
        if step == "table":
            return [
                (part, each)
                for part in with_parts(self.config, name)
                for each in self.fetches(part)
            ]
        if step == "figures":
            return [(name, each) for each in ("table", *own_stages(dataset))]
        if step == "report":
            parts = with_parts(self.config, name)
            drawn = [each for part in parts for each in self.before(part, "figures")]
            return drawn + [(part, "figures") for part in parts] + self.before(name, "table")
        if step not in ANALYSES:
            return []
        chosen = (stage for stage in ANALYSES[step].follows if stage in dataset["stages"])
        return [(name, each) for each in ("table", *ANALYSES[step].requires, *chosen)]

    def fetches(self, name: str) -> list[str]:
        """The steps that download the dataset's files."""
        return sorted({step for step, _ in downloads(self.config.datasets[name]).values()})

    def parcels(self, name: str, step: str) -> dict[str, str]:
        """The records under which the step is published, each with its folder in the work."""
        if step == "figures":
            return {f"figures.{stage}": stage for stage in own_stages(self.config.datasets[name])}
        return {step: name.partition("/")[2] if step == "table" else ""}

    def stays(self, name: str) -> list[str]:
        """What a new table leaves in place: the dataset's downloads, and its tables' folders."""
        parts = [part.partition("/")[2] for part in list(with_parts(self.config, name))[1:]]
        return [*self.fetches(name), *parts]

    def entry(self, name: str) -> dict[str, Any]:
        """The dataset's settings for a job, with its `name` and the paths of its `files`."""
        dataset = self.config.datasets[name]
        fetched = {
            role: f"{self.work(name, step, self.results())}/{FILES}/{file}"
            for role, (step, file) in downloads(dataset).items()
        }
        entry = dataset | {"name": name, "files": fetched | local_files(dataset)}
        if parts := list(with_parts(self.config, name))[1:]:
            entry["tables"] = {Path(part).name: self.entry(part) for part in parts}
        return entry

    def _digest(self, name: str, step: str) -> str:
        earlier = [Path(self.work(*each)).name for each in self.before(name, step)]
        return text_digest(json.dumps([earlier, self._causes(name, step)], default=str))[:16]

    def _causes(self, name: str, step: str) -> object:
        dataset = self.config.datasets[name]
        if step in ANALYSES:
            keys = ("seed", step, *ANALYSES[step].options)
            return [*map(dataset.get, keys)], code_digest(ANALYSES[step].rule)
        if step == "table":
            tables = [_reading(*each) for each in with_parts(self.config, name).items()]
            return tables, code_digest("prepare_table")
        packages = [ANALYSES[stage].package.partition(".")[2] for stage in dataset["stages"]]
        if step == "figures":
            return code_digest("draw_figures", *(f"{each}.figures" for each in packages))
        if step == "report":
            return dataset, code_digest("write_report", *(f"{each}.text" for each in packages))
        keys = ("study", "study_table") if step == "study" else (step.partition(".")[2], "sha256")
        services = self.config.services if step == "study" else None
        return [*map(dataset.get, keys)], services, self.generation(name, step)


def _reading(name: str, dataset: Mapping[str, Any]) -> object:
    """All that decides the filtered table and its design. A file counts by its content."""
    paths = {role: Path(path) for role, path in local_files(dataset).items()}
    for role, path in paths.items():
        if not path.is_file():
            raise CotaxaError(f"No file {path}. Check `{role}` of dataset {name!r}.")
    if "table" in paths and {".shared", ".qza"} & set(map(str.lower, paths["table"].suffixes)):
        beside = sorted(paths["table"].parent.glob("*"))  # from which it takes a taxonomy unasked
        paths |= {each.name: each for each in beside if "taxonomy" in each.name.lower()}
    contents = {key: file_digest(path) for key, path in paths.items() if path.is_file()}
    keys = ("taxa_in", "rank", "filters", "as_declared", *DESIGN_PARTS)
    return name.partition("/")[2], contents, [*map(dataset.get, keys)]
