# Snakemake deletes a job's outputs before it starts and when it fails. So every step writes under
# `work/`, one local rule copies from there, and the files that users see belong to rules without a
# command, for which Snakemake deletes nothing.


rule publish:
    """Put a step's finished files in the results folder."""
    input:
        unpack(to_publish),
    output:
        published("{dataset}", "{step}"),
    log:
        "results/{dataset}/logs/publish.{step}.log",
    retries: 0
    localrule: True
    conda:
        "../../envs/cotaxa.yaml"
    params:
        parcels=lambda wildcards: PLAN.parcels(wildcards.dataset, wildcards.step),
        stays=lambda wildcards: PLAN.stays(wildcards.dataset),
    script:
        "../../scripts/publish.py"


rule result_file:
    """Any of the `outputs` that an analysis declares, such as results/twins/network/edges.tsv."""
    input:
        maker,
    output:
        "results/{dataset}/{file}",
    localrule: True


rule result_folder:
    """A stage's folder, or that of the figures."""
    input:
        maker,
    output:
        directory("results/{dataset}/{folder}"),
    localrule: True


rule result_index:
    input:
        rules.write_index.output,
    output:
        "results/index.html",
    localrule: True


rule check_failures:
    """Fail the run, once a step's files are in place, if any part could not be computed."""
    input:
        published("{dataset}", "{step}"),
        work=lambda wildcards: refusing(PLAN.work, wildcards.dataset, wildcards.step),
    output:
        touch("results/{dataset}/work/{step}/checked"),
    log:
        "results/{dataset}/logs/check_failures.{step}.log",
    retries: 0
    localrule: True
    conda:
        "../../envs/cotaxa.yaml"
    shell:
        "tee {log:q} < {input.work:q}/failures.txt >&2; test ! -s {log:q}"
