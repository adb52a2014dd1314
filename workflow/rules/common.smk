import atexit
import gc
import os
import re
import sys
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from cotaxa.analyses.analysis import DESIGN_PARTS
from cotaxa.analyses.registry import ANALYSES, is_built_on
from cotaxa.errors import CotaxaError
from cotaxa.workflow.config import FILE_KEYS, is_address, local_files, own_stages, parts_of, resolve
from cotaxa.workflow.folder import ERROR_MARK, last_errors, new_summaries, take_over
from cotaxa.workflow.forkserver import ADDRESS_VARIABLE, serving
from cotaxa.workflow.guards import check_index, check_results, downloads
from cotaxa.workflow.layout import FOUND_SUBJECT, LIBRARY, REPORT_FILES, TABLE_FILES
from cotaxa.workflow.records import is_current, repairs_due
from cotaxa.workflow.reruns import code_digest, companions, file_digest, text_digest
from cotaxa.workflow.resources import WORKLOADS

# Searching Snakemake's modules for garbage, above all at exit, is a fifth of a run with no work.
gc.freeze()

# Under the `prefix` of a module, if it has one.
RESULTS = Path(workflow.modifier.modify_path("results"))
STARTED = time.time()

# Read by the conda environment, so that it runs this copy of the library.
os.environ.update(COTAXA_LIBRARY=str(LIBRARY.parent))

# Snakemake puts the interpreter's path into shell commands without quotes.
if re.search(r"[^\w./+:@-]", sys.executable):
    os.environ.update(PATH=os.pathsep.join([os.path.dirname(sys.executable), os.getenv("PATH")]))
    sys.executable = os.path.basename(sys.executable)


def refusing(function, *arguments):
    """Call `function`, and end a refusal in one line, without a traceback."""
    try:
        return function(*arguments)
    except CotaxaError as error:
        sys.exit(f"{ERROR_MARK}{error}")


def share_imports():
    """Jobs that run here, and in this environment, fork from one process."""
    if workflow.non_local_exec or workflow.deployment_settings.deployment_method:
        os.environ.pop(ADDRESS_VARIABLE, None)
    else:
        stack = ExitStack()
        stack.enter_context(serving())
        atexit.register(stack.close)


SETTINGS = refusing(resolve, config, [Path(path) for path in workflow.configfiles])
DATASETS = SETTINGS.datasets


wildcard_constraints:
    dataset="|".join(map(re.escape, DATASETS)),
    role="|".join(FILE_KEYS),
    file=r"[^/]+",
    shard=r"\d+",
    jobs=r"\d+",


def visible(names):
    """Outputs that users see. Snakemake leaves them in place, and the job replaces only its own."""
    return [update(f"results/{{dataset}}/{name}") for name in names]


def setting(key):
    return lambda wildcards: DATASETS[wildcards.dataset].get(key)


def settings(*keys):
    """Those of `keys` that the dataset sets, with their values."""
    return lambda wildcards: {
        key: DATASETS[wildcards.dataset][key] for key in keys if key in DATASETS[wildcards.dataset]
    }


def untracked(value):
    """Snakemake neither records nor compares a parameter whose function takes `output`."""
    return lambda wildcards, output: value


def all_settings(wildcards, output):
    """Untracked, since an address may hold a token. Other parameters say which of them count."""
    return DATASETS[wildcards.dataset]


def address(wildcards):
    return DATASETS[wildcards.dataset][wildcards.role]


@cache
def checked_files(name):
    """The dataset's own files, by role, once it is clear that its run harms none of the user's."""
    refusing(check_results, SETTINGS, name, RESULTS)
    # No rule must take a file that the user gave for one of its outputs.
    local = {role: os.path.abspath(path) for role, path in local_files(DATASETS[name]).items()}
    return local | {
        role: f"results/{name}/{file}" for role, file in downloads(DATASETS[name]).items()
    }


def source_files(wildcards):
    return checked_files(wildcards.dataset)


def guarded(wildcards):
    """No input: only the check, for a rule that reads none of the dataset's files."""
    checked_files(wildcards.dataset)
    return []


@cache
def table_digest(name):
    """Changes with all that decides the filtered table: files, settings and code."""
    dataset = DATASETS[name]
    if parts := parts_of(name, dataset):
        return text_digest(repr([(part, table_digest(part)) for part in parts]))
    paths = [*local_files(dataset).values(), *companions(dataset.get("table", ""))]
    contents = [file_digest(path) for path in paths if os.path.isfile(path)]
    reading = [dataset.get(key) for key in ("taxa_in", "rank", "filters")]
    return text_digest(repr([contents, reading, code_digest("prepare_table", "workflow.prepare")]))


def whole_of(name):
    """The dataset that `name` is, or is a table of."""
    return name.partition("/")[0]


def found_subject(wildcards):
    whole = whole_of(wildcards.dataset)
    is_sought = whole != wildcards.dataset and "subject" not in DATASETS[whole]
    return [f"results/{whole}/{FOUND_SUBJECT}"] * is_sought


def files_of_tables(wildcards):
    return [file for name in with_parts(wildcards.dataset) for file in checked_files(name).values()]


def prepared_tables(wildcards):
    parts = parts_of(wildcards.dataset, DATASETS[wildcards.dataset])
    return [f"results/{part}/work/prepared.pickle" for part in parts]


def source_records(wildcards):
    """The files that say where the dataset's downloads came from."""
    dataset, files = DATASETS[wildcards.dataset], source_files(wildcards)
    records = [f"{files[role]}.source" for role in FILE_KEYS if is_address(dataset.get(role, ""))]
    study = [f"results/{wildcards.dataset}/source/sources.tsv"] if "study" in dataset else []
    return records + study


def study_notes(wildcards):
    is_study = "study" in DATASETS[wildcards.dataset]
    return [f"results/{wildcards.dataset}/source/notes.txt"] if is_study else []


def before(analysis, wildcards):
    """The stages whose results this one takes."""
    chosen = DATASETS[wildcards.dataset]["stages"]
    return [*analysis.requires, *(stage for stage in analysis.follows if stage in chosen)]


def stage_digest(analysis):
    """Changes with all that decides a stage's result: the table, its settings and its code."""
    code = code_digest("run_stage", "workflow.stages", analysis.package.removeprefix("cotaxa."))

    def digest(wildcards):
        # A subject that is not declared is sought among the columns that the design leaves, and
        # in all of the dataset's tables.
        is_sought = "subject" in analysis.design and "subject" not in DATASETS[wildcards.dataset]
        parts = DESIGN_PARTS if is_sought else analysis.design
        used = settings("seed", analysis.name, *parts, *analysis.options)(wildcards)
        earlier = [
            stage_digest(ANALYSES[stage])(wildcards) for stage in before(analysis, wildcards)
        ]
        table = table_digest(whole_of(wildcards.dataset) if is_sought else wildcards.dataset)
        return text_digest(repr([table, used, earlier, code]))

    return digest


def stage_inputs(analysis):
    """A new design prepares the table again, but must rerun only the stages that use it.

    So the table is `ancient` to a stage that is current. It cannot always be: Snakemake does not
    look at the parameters of a job whose input is to be made again.
    """

    def inputs(wildcards):
        name, files = wildcards.dataset, source_files(wildcards)
        files = files | {role: ancient(files[role]) for role in local_files(DATASETS[name])}
        prepared = f"results/{name}/work/prepared.pickle"
        if is_current(RESULTS / name, analysis.name, stage_digest(analysis)(wildcards)):
            prepared = ancient(prepared)
        earlier = [f"results/{name}/work/{stage}.pickle" for stage in before(analysis, wildcards)]
        return files | {"prepared": prepared, "earlier": earlier}

    return inputs


def shards(analysis):
    jobs = SETTINGS.jobs if analysis.splits and SETTINGS.jobs > 1 else 0
    return [f"results/{{dataset}}/work/{analysis.name}.{n}-of-{jobs}.pickle" for n in range(jobs)]


def saved_result(analysis):
    """A stage's result is kept only if another stage builds on it."""
    return [f"results/{{dataset}}/work/{analysis.name}.pickle"] * is_built_on(analysis.name)


def repairs(analysis):
    return lambda wildcards: refusing(repairs_due, RESULTS / wildcards.dataset, analysis.name)


def with_parts(name):
    return [name, *parts_of(name, DATASETS[name])]


def chapters(wildcards):
    return [
        f"results/{name}/work/{key}.json"
        for name in with_parts(wildcards.dataset)
        for key in [*own_stages(DATASETS[name]), "data"]
    ]


def chapters_behind_folder(wildcards):
    if wildcards.folder == "figures":
        return chapters(wildcards)
    return f"results/{wildcards.dataset}/work/{STAGE_FOLDERS[wildcards.folder]}.json"


def summaries(wildcards):
    refusing(check_index, RESULTS / "index.html")
    return [f"results/{name}/work/summary.json" for name in SETTINGS.wanted]


def everything(dataset):
    """All that users see of a dataset. Asking for each brings back any that was deleted."""
    files = [f"results/{dataset}/{file}" for file in (*REPORT_FILES, "work/checked")]
    for name in with_parts(dataset):
        made = [file for stage in own_stages(DATASETS[name]) for file in ANALYSES[stage].files]
        files += [f"results/{name}/{file}" for file in (*TABLE_FILES, *made)]
    return files


STAGE_FOLDERS = {folder: name for name, each in ANALYSES.items() for folder in each.folders}
