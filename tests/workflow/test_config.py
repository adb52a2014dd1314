import subprocess
import sys
import tomllib

import pytest
import yaml
from snakemake.cli import get_argument_parser

from cotaxa.analyses.registry import ANALYSES
from cotaxa.cli import launch
from cotaxa.errors import CotaxaError
from cotaxa.workflow import manual
from cotaxa.workflow.config import defaults, resolve
from cotaxa.workflow.digests import sources_of
from cotaxa.workflow.layout import HOME


def test_users_datasets_replace_the_bundled_ones():
    assert resolve({}).wanted == ["twins"]
    assert resolve({"seed": 5}).wanted == ["twins"]
    assert resolve({"datasets": {"gut": "gut.tsv", 2021: "b.tsv"}}).wanted == ["gut", "2021"]


def test_a_dataset_named_like_a_bundled_one_inherits_nothing_from_it():
    dataset = resolve({"datasets": {"twins": "mine.tsv"}}).datasets["twins"]
    assert not {"metadata", "subject", "description"} & dataset.keys()


def test_a_dataset_overrides_the_file_which_overrides_the_defaults():
    own = {"table": "a.tsv", "network": {"fdr": 0.2}, "filters": []}
    config = resolve({"network": {"fdr": 0.1}, "datasets": {"a": own, "b": "b.tsv"}})
    assert config.datasets["a"]["network"] == config.datasets["b"]["network"] | {"fdr": 0.2}
    assert config.datasets["b"]["network"]["fdr"] == 0.1
    assert config.datasets["a"]["filters"] == []
    assert config.datasets["b"]["filters"] == defaults()["filters"]


def test_tests_bring_their_models():
    assert resolve({"stages": ["tests"]}).datasets["twins"]["stages"] == ["tests", "models"]


def test_a_table_beside_the_config_is_found(tmp_path):
    (tmp_path / "gut.tsv").touch()
    config = resolve({"datasets": {"gut": "gut.tsv"}}, [tmp_path / "my.yaml"])
    assert config.datasets["gut"]["table"] == str(tmp_path / "gut.tsv")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"sead": 2}, "'sead' is not a setting. The nearest are 'seed'"),
        ({"datasets": {"a": {"table": "t", "subjct": "s"}}}, "datasets.a.*nearest are 'subject'"),
        ({"mixtures.max_k": 9}, "Write `mixtures: {max_k: ...}`"),
        ({"network": {"fdrr": 0.1}}, "nearest are 'fdr'"),
        ({"filters": [{"prevalence": 37}]}, "filters.0.prevalence.*from 0 to 1"),
        ({"filters": [{"depth": 1, "prevalence": 0.1}]}, "a line of its own"),
        ({"stages": ["networks"]}, "no stage 'networks'. Choose among 'network'"),
        ({"network": {"fdr": 5}}, "network.fdr.*less than 1.*such as 0.05"),
        ({"network": 0.1}, "network.*keys with values"),
        ({"seed": True}, "seed.*Give a number"),
        ({"models": {"families": ["msgi"]}}, "models.families.*nearest are 'msig'"),
        ({"datasets": {"a": {"table": "t", "taxa": [1.10]}}}, "datasets.a.taxa.*quotes"),
        ({"datasets": {"a": {"table": "t", "tests": {"folds": 1}}}}, "datasets.a.tests.folds"),
        ({"datasets": {"a": {"table": "t", "subject": True}}}, "a.subject`: Give one column"),
        ({"datasets": {"a": None}}, "Give 'a' a table's path"),
        ({"datasets": ["a.tsv"]}, "datasets.*NAME: TABLE"),
        ({"datasets": {"../up": "t"}}, "cannot name a file"),
        ({"datasets": {"a": {"metadata": "m"}}}, "needs either `table` or `study`"),
    ],
)
def test_a_mistake_is_named(config, words):
    with pytest.raises(CotaxaError, match=words):
        resolve(config)


def test_nested_values_may_be_text_as_on_the_command_line():
    typed = {"network": {"fdr": "0.1"}, "mixtures": {"k": "null"}, "tests": {"stop_early": "false"}}
    typed |= {"filters": [{"depth": "10"}], "datasets": {"a": {"table": "t", "subject": "false"}}}
    dataset = resolve(typed).datasets["a"]
    assert (dataset["network"]["fdr"], dataset["filters"]) == (0.1, [{"depth": 10}])
    assert (dataset["tests"]["stop_early"], dataset["subject"]) == (False, False)
    assert dataset["mixtures"]["k"] is None


@pytest.mark.parametrize(
    "text",
    [
        "seed: 1\njobs: 2\nseed: 2",
        "datasets:\n  a: x.tsv\n  a: y.tsv",
        "filters:\n  - keep: {site: gut, site: skin}",
        '{"seed": 1, "seed": 2}',
    ],
)
def test_a_repeated_key_is_refused(tmp_path, text):
    (tmp_path / "my.yaml").write_text(text)
    with pytest.raises(CotaxaError, match=r"my\.yaml has the key '(seed|a|site)' twice, on lines"):
        resolve(yaml.safe_load(text), [tmp_path / "my.yaml"])


def test_a_key_may_override_one_that_an_anchor_brought(tmp_path):
    text = "datasets:\n  a: &a {table: t, rank: genus}\n  b: {<<: *a, rank: family}"
    (tmp_path / "my.yaml").write_text(text)
    assert resolve(yaml.safe_load(text), [tmp_path / "my.yaml"]).datasets["b"]["rank"] == "family"


def test_the_first_releases_defaults_are_a_valid_config_that_runs_the_stages_it_names():
    given = yaml.safe_load((HOME / "tests/workflow/released/defaults.yaml").read_text())
    config = resolve(given)
    assert config.wanted == ["twins"]
    assert set(config.datasets["twins"]["stages"]) == set(given["stages"])


def test_the_manual_has_todays_settings():
    assert manual.PAGE.read_text("utf-8") == manual.page(), "Run python -m cotaxa.workflow.manual"


def test_loading_the_workflow_imports_nothing_slow():
    code = (
        "import sys, snakemake.cli; before = set(sys.modules); snakemake.cli.args_to_api("
        "*snakemake.cli.parse_args(['--list-rules'])[::-1]); print(*set(sys.modules) - before)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=HOME, capture_output=True, text=True)
    loaded = set(done.stdout.split())
    assert "cotaxa.analyses.network" in loaded, done.stderr
    assert not loaded & {"scipy", "numba", "matplotlib", "pandas"}


def test_the_conda_environment_has_every_dependency_that_jobs_need():
    project = tomllib.loads((HOME / "pyproject.toml").read_text())["project"]
    needed = {each for each in project["dependencies"] if not each.startswith("snakemake")}
    listed = yaml.safe_load((HOME / "envs/cotaxa.yaml").read_text())["dependencies"]
    assert needed <= {each.replace("-base", "").replace(" ", "") for each in listed}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_a_stage_has_a_script_whose_code_is_its_computation_alone(analysis):
    sources = sources_of(analysis.rule)
    own = HOME / "src" / analysis.package.replace(".", "/")
    assert {own / "stage.py", own / "__init__.py", HOME / "src/cotaxa/tables/table.py"} <= {
        *sources
    }
    shown = {"text.py", "figures.py", "style.py", "wording.py", "report.html"}
    assert not shown & {path.name for path in sources}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_an_edit_to_a_template_outdates_the_report_alone(analysis):
    package = analysis.package.partition(".")[2]
    templates = {*(HOME / "src" / analysis.package.replace(".", "/")).rglob("*.jinja")}
    assert templates <= {*sources_of("write_report", f"{package}.text")}
    others = sources_of(analysis.rule) + sources_of("draw_figures", f"{package}.figures")
    assert ".jinja" not in {path.suffix for path in others + sources_of("prepare_table")}


def test_the_reports_code_has_its_templates_and_the_tables_has_no_analysis():
    assert "report.html" in {path.name for path in sources_of("write_report")}
    assert "stage.py" not in {path.name for path in sources_of("prepare_table")}


def test_a_config_file_for_snakemake_adds_to_that_of_cotaxa_run(tmp_path):
    command = launch.command_for(
        tmp_path, "config.yaml", ["-c", "2", "--configfile", "more.yaml", "-n"]
    )
    parsed = get_argument_parser().parse_args(command[3:])
    assert list(map(str, parsed.configfile)) == ["config.yaml", "more.yaml"]
    assert (parsed.cores, parsed.dryrun) == (2, True)
