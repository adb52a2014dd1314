import pandas as pd

from cotaxa import Table
from cotaxa.analyses.section import Section
from cotaxa.report.chapter import Chapter
from cotaxa.report.data import data_section
from cotaxa.report.outline import Report
from cotaxa.study.dataset import Dataset
from cotaxa.tables.filters import apply_filters
from cotaxa.workflow.config import defaults


def test_the_methods_name_the_rank_and_no_filter_that_was_skipped():
    shares = pd.DataFrame({"a": [0.2, 0.7, 0.5], "b": [0.8, 0.3, 0.5]})
    table, ledger = apply_filters(Table.from_frame(shares), defaults()["filters"])
    methods = data_section(Dataset.of(table), ledger, {"rank": "genus"}).methods
    assert methods.startswith("Taxa were added up to the rank of genus.")
    assert "depth" not in methods


def test_several_tables_answer_under_one_question_and_say_nothing_twice():
    def chapter(key, heading, table, finding):
        section = Section(
            key,
            finding,
            alerts=["Look."] * (key == "data"),
            failures=["Lost."] * (finding == "Yes."),
        )
        return Chapter(key, heading, section, table=table)

    chapters = [
        chapter("mixtures", "Are there types?", "16S", "No."),
        chapter("mixtures", "Are there types?", "ITS", "Yes."),
        chapter("margins", "", "16S", "Background."),
        *(chapter("data", "", table, "All kept.") for table in ("16S", "ITS")),
    ]
    summary = Report("leaves", chapters, 1, "", {}).summary()
    assert summary.findings == {
        "Are there types?": "16S: No.\nITS: Yes.",
        "What was analysed?": "16S, ITS: All kept.",
    }
    assert (summary.alerts, summary.failures) == (["16S, ITS: Look."], ["ITS: Lost."])


def test_the_first_screen_tells_how_the_design_was_read_and_explains_bins():
    counts = pd.DataFrame({"Dorea": [3, 1, 1, 1], "Uknown": [1, 3, 3, 3]})
    about = pd.DataFrame({"arm": ["a", "a", "b", None], "age": [20, 30, 40, 55]})
    table, ledger = apply_filters(Table.from_frame(counts, about), [])
    design, bins, *_ = data_section(
        Dataset.of(table, group="arm", covariates=["age"]), ledger, {}
    ).parts
    assert "arm (“a” 2, “b” 1; missing in 1)" in design.finding
    assert "age (numbers from 20 to 55)" in design.finding
    assert "“Uknown” is a bin of reads that could not be named, 62.5%" in bins.finding
