import os
import re
import sys
import time
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from cotaxa.analyses.registry import ANALYSES
from cotaxa.errors import CotaxaError
from cotaxa.workflow import released
from cotaxa.workflow.config import FILE_KEYS, local_files, own_stages, resolve, with_parts
from cotaxa.workflow.digests import code_digest, text_digest
from cotaxa.workflow.guards import check_index, check_results
from cotaxa.workflow.layout import ERROR_MARK, FAILURES, LIBRARY, REPORT_FILES, TABLE_FILES, TABLES
from cotaxa.workflow.outcome import last_errors, new_findings
from cotaxa.workflow.plan import Plan
from cotaxa.workflow.records import is_published
from cotaxa.workflow.resources import workloads

STARTED = time.time()

# Read by the conda environment, so that it runs this copy of the library.
os.environ.update(COTAXA_LIBRARY=str(LIBRARY.parent))

# numba keeps compiled code in the install, or else under the home folder.
if not any(os.access(folder, os.W_OK) for folder in (LIBRARY, os.path.expanduser("~"))):
    os.environ.setdefault("NUMBA_CACHE_DIR", os.path.abspath(".snakemake/cotaxa/numba"))

# Snakemake has read the profile by now, so it starts again to take the lock. It could not find its
# way back from another directory.
if released.restore_lock(Path("profiles/default/config.yaml")):
    if not any(re.match("-d|--dir", word) for word in sys.argv):
        os.execv(sys.executable, sys.orig_argv)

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


SETTINGS = refusing(resolve, config, [Path(path) for path in workflow.configfiles])
DATASETS = SETTINGS.datasets
PLAN = Plan(SETTINGS, lambda: results())
WORKLOADS = workloads(SETTINGS.memory_gb)

# The step that makes each file or folder that can be asked for.
MADE_BY = {
    **dict.fromkeys(TABLE_FILES, "table"),
    **dict.fromkeys(REPORT_FILES, "report"),
    **dict.fromkeys(["figures", "figures/*.png", "figures/*.pdf"], "figures"),
    **{folder: name for name, each in ANALYSES.items() for folder in each.folders},
    **{
        re.sub("(?<=[/])$", "*", file): "figures" if file.endswith((".png", ".pdf")) else name
        for name, each in ANALYSES.items()
        for file in each.outputs
    },
}


# On a cluster, each job has its own memory.
resource_scopes:
    memory_percent="local",


wildcard_constraints:
    dataset="|".join(map(re.escape, DATASETS)),
    digest="[0-9a-f]{16}",
    file="|".join(
        re.escape(each).replace(r"\*", "[^/]+") for each in MADE_BY if "." in each or "/" in each
    ),
    folder="|".join(each for each in MADE_BY if each.isidentifier()),
    role="|".join(FILE_KEYS),
    step=r"[\w.]+",


def results():
    """The results folder, under the `prefix` of a module if it has one."""
    return Path(rules.result_index.output[0]).parent


def work(step):
    """The output of a step: a folder that is named by a digest of all that decides its content."""
    return directory(f"results/{{dataset}}/work/{step}/{{digest}}")


def log_of(step):
    return f"results/{{dataset}}/logs/{step}.{{digest}}.log"


def published(name, step):
    return f"results/{name}/work/{step}/published"


def settings(wildcards, output):
    """A job's parameter. Snakemake records none whose function takes `output`, and so no token."""
    step = Path(output[0]).parent.name
    if wildcards.digest != refusing(PLAN.digest, wildcards.dataset, step):
        sys.exit(f"{ERROR_MARK}The config or an input changed during the run. Run again.")
    return PLAN.entry(wildcards.dataset)


def unrecorded(value):
    return lambda wildcards, output: value


def sources(wildcards):
    """The dataset's files. Their content is in the digest, so their dates do not count."""
    parts = with_parts(SETTINGS, wildcards.dataset)
    own = [path for each in parts.values() for path in local_files(each).values()]
    fetched = [PLAN.work(*each) for each in PLAN.before(wildcards.dataset, "table")]
    # In full, so that no rule takes a file that the user gave for one of its outputs.
    return [ancient(os.path.abspath(path)) for path in own] + fetched


def work_before(step):
    """The work that a step reads, by the name of the step that did it."""

    def inputs(wildcards):
        name = step or wildcards.stage
        found = {each: PLAN.work(part, each) for part, each in PLAN.before(wildcards.dataset, name)}
        reads_metadata = name in ANALYSES and ANALYSES[name].all_metadata
        return found | {"sources": sources(wildcards) if reads_metadata else []}

    return unpack(inputs)


def shares(stage):
    jobs = SETTINGS.jobs if SETTINGS.jobs > 1 else 0
    return [f"results/{{dataset}}/work/{stage}/{{digest}}.{n}-of-{jobs}" for n in range(jobs)]


def reported(wildcards):
    return PLAN.before(wildcards.dataset, "report")


@cache
def guard(name):
    """Refuse, before any job, a run that would harm a file of the user's."""
    refusing(check_results, SETTINGS, name, results())


@cache
def now():
    """A file that is newer than any result."""
    path = Path(".snakemake/cotaxa/now").absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{time.time()}\n")
    return str(path)


def newer_if(condition):
    """An input that makes its job run if `condition` holds."""
    return now() if condition else ancient(now())


def is_in_place(name, step):
    guard(name)
    digest = Path(refusing(PLAN.work, name, step)).name
    return all(is_published(results() / name, each, digest) for each in PLAN.parcels(name, step))


def to_publish(wildcards):
    """Snakemake does not miss an input while an output exists, whatever settings made that one.

    So a results folder whose record names other work, or that lacks a file, gets a newer input.
    """
    name, step = wildcards.dataset, wildcards.step
    clock = newer_if(not is_in_place(name, step))
    first = [published(*each) for each in PLAN.before(name, step)]
    return {"work": PLAN.work(name, step), "first": first, "clock": clock}


def generation(step):
    return lambda wildcards: PLAN.generation(wildcards.dataset, step.format(**wildcards))


def maker(wildcards):
    name = wildcards.get("file") or wildcards.folder
    step = next(step for pattern, step in MADE_BY.items() if fnmatch(name, pattern))
    dataset = DATASETS[wildcards.dataset]
    if step in ANALYSES and not ANALYSES[step].applies(dataset):
        sys.exit(
            f"{ERROR_MARK}The {step} stage needs {ANALYSES[step].applies_to or 'another dataset'}."
        )
    if step in ANALYSES and not own_stages(dataset | {"stages": [step]}):
        sys.exit(f"{ERROR_MARK}Each table has its own {name}, under {wildcards.dataset}/{TABLES}/.")
    done = checked(wildcards.dataset, step)  # written last, and so newer than the files
    if not is_in_place(wildcards.dataset, step):
        return done
    failures = Path(PLAN.work(wildcards.dataset, step, results()), FAILURES)
    if step in ANALYSES and failures.is_file() and failures.read_text():
        sys.exit(failures.read_text().strip())
    return ancient(done) if name == wildcards.get("file") else done


def checked(name, step):
    """A stage that failed is no input to another workflow. A report says what failed in it."""
    return f"results/{name}/work/{step}/checked" if step in ANALYSES else published(name, step)


def everything(name):
    parts = with_parts(SETTINGS, name)
    return [f"results/{name}/work/report/checked", *(published(each, "report") for each in parts)]


def across(step, script):
    """The work of a step that takes all datasets. Their own steps say when they have changed."""
    causes = repr(
        [SETTINGS.wanted, SETTINGS.combine, len(SETTINGS.wanted) > 1 and code_digest(script)]
    )
    return f"results/.index/work/{step}/{text_digest(causes)[:16]}"


def reports(wildcards):
    refusing(check_index, results() / "index.html")
    return [refusing(PLAN.work, name, "report") for name in SETTINGS.wanted]
