import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# A checkout works without being installed: jobs then run in the conda environment.
sys.path.append(str(Path(str(workflow.current_basedir)) / "src"))

try:
    from cotaxa.workflow.config import HOME
except ModuleNotFoundError as missing:
    sys.exit(
        f"cotaxa: This workflow needs the Python package {missing.name} beside Snakemake. Run "
        "`pip install git+ADDRESS`, with the address of cotaxa's repository, or `pip install .` "
        "in a checkout of it."
    )

# The rules that came with the library, also when this file was fetched from a git address.
RULES = HOME / "workflow/rules"


include: RULES / "common.smk"
include: RULES / "sources.smk"
include: RULES / "tables.smk"
include: RULES / "analyses.smk"
include: RULES / "presentation.smk"
include: RULES / "results.smk"


rule all:
    default_target: True
    input:
        [everything(name) for name in SETTINGS.wanted],
        ["results/index.html", *rules.write_index.output] if len(SETTINGS.wanted) > 1 else [],


rule paper:
    input:
        everything("paper"),


rule erp012803:
    input:
        everything("erp012803"),


onsuccess:
    for findings in new_findings(results(), STARTED):
        logger.info(f"\n{findings}\n")


onerror:
    for message in last_errors(results(), STARTED):
        logger.error(message)
