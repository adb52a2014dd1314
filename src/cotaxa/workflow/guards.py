"""What is refused before any job starts, because the run would harm a file that is not its own."""

import os
from pathlib import Path

from cotaxa.analyses.registry import ANALYSES
from cotaxa.errors import CotaxaError
from cotaxa.workflow.config import Config, downloads, local_files, own_stages, whole_of, with_parts
from cotaxa.workflow.layout import REPORT_FILES, STUDY_FILES, TABLE_FILES
from cotaxa.workflow.records import read_records, refuse_others_files, table_folders

INDEX_MARK = b'<p class="kicker">cotaxa</p>'


def check_results(config: Config, name: str, results: Path) -> None:
    """Refuse to run dataset `name` over an input, or over a file of the user's."""
    running = dict.fromkeys([whole_of(name), *config.wanted])
    made = {path.resolve(): other for other in running for path in _made(results / other)}
    for part, dataset in with_parts(config, whole_of(name)).items():
        for role, source in local_files(dataset).items():
            if not Path(source).is_file():
                raise CotaxaError(f"No file {source}. Check `{role}` of dataset {part!r}.")
            path = Path(source).resolve()
            if other := next(filter(None, map(made.get, (path, *path.parents))), None):
                raise CotaxaError(
                    f"The {role} {source} is a result of dataset {other!r}, which this run would "
                    "replace. Copy it elsewhere, or use a new name for the dataset that reads it."
                )
        planned = [*TABLE_FILES, *REPORT_FILES, *(file for _, file in downloads(dataset).values())]
        planned += [file for stage in own_stages(dataset) for file in ANALYSES[stage].outputs]
        planned += [f"source/{file}" for file in STUDY_FILES if "study" in dataset]
        refuse_others_files(results / part, (each for each in planned if not each.endswith("/")))


def check_index(page: Path) -> None:
    is_ours = page.is_file() and not page.is_symlink() and INDEX_MARK in page.read_bytes()
    if os.path.lexists(page) and not is_ours:
        raise CotaxaError(
            f"{page} would be replaced, and cotaxa did not make it. Rename or move it."
        )


def _made(folder: Path) -> list[Path]:
    """The files and folders that a run in `folder` may replace."""
    folders = [folder, *table_folders(folder)]
    try:
        records = [(each, record) for each in folders for record in read_records(each).values()]
    except CotaxaError:  # refused when its own dataset is checked
        return []
    files = [each / name for each, record in records for name in record.files]
    return files + [each / name for each in folders for name in ("work", "logs")]
