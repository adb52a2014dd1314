"""Where the workflow's own files are, and what every results folder holds."""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1]

# A wheel carries the workflow inside the package; a checkout has it beside `src`.
HOME = LIBRARY / "_workflow" if (LIBRARY / "_workflow").is_dir() else LIBRARY.parents[1]

TABLE_FILES = ("table.tsv", "taxa.tsv", "filters.tsv", "dropped.tsv", "subjects.tsv", "design.yaml")
REPORT_FILES = ("report.html", "settings.yaml")
STUDY_FILES = ("table.biom", "metadata.tsv", "sources.tsv", "notes.txt")
TABLES = "tables"
"""In the results of a dataset of several tables, the folder that has a results folder for each."""
RECORDS = ".cotaxa"
EARLIER = "earlier"
FILES = "files"
"""In a step's work, the folder whose content goes to the results folder."""
RECORD = "record.json"
"""In a step's work, the settings and versions behind it."""
RESULT = "result.pickle"
FAILURES = "failures.txt"
INDEX = ".index"
"""In `results/`, the folder of the steps that take all datasets."""
ERROR_MARK = "cotaxa: "
