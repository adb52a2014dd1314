"""What a run has to say on the terminal: its steps, its findings and its refusals."""

from contextlib import suppress
from pathlib import Path

from cotaxa.report.summary import Summary
from cotaxa.workflow.layout import ERROR_MARK, RECORDS, TABLES
from cotaxa.workflow.records import read_records


def logs_since(results: Path, time: float) -> list[Path]:
    """The logs of the jobs that have started since `time`."""
    found = []
    for log in [*results.glob("*/logs/*.log"), *results.glob(f"*/{TABLES}/*/logs/*.log")]:
        with suppress(FileNotFoundError):  # Snakemake removes a job's log as it starts the job
            found += [log] * (log.stat().st_mtime >= time)
    return sorted(found)


def last_errors(results: Path, since: float) -> list[str]:
    """The messages with which jobs have stopped after the time `since`, each once."""
    texts = (log.read_text("utf-8", "replace") for log in logs_since(results, since))
    lines = (line for text in texts for line in text.splitlines())
    return list(dict.fromkeys(line for line in lines if line.startswith(ERROR_MARK)))


def findings(folder: Path) -> str:
    """The first screen of the report in `folder`, and where that is. Empty if there is none."""
    record = read_records(folder).get("report")
    if not (record and (saved := folder / "work/report" / record.digest / "summary.json").exists()):
        return ""
    return f"{Summary.load(saved).as_text()}\n\nThe report is {folder / 'report.html'}"


def new_findings(results: Path, since: float) -> list[str]:
    """The `findings` of the reports that were put in place after the time `since`."""
    records = sorted(results.glob(f"*/{RECORDS}/report.json"))
    return [findings(each.parents[1]) for each in records if each.stat().st_mtime >= since]
