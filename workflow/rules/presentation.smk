rule draw_figures:
    """Draw every figure from the stages' saved results."""
    input:
        work_before("figures"),
    output:
        work("figures"),
    log:
        log_of("figures"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: 1
    resources:
        mem_mb=WORKLOADS["light"].mem_mb,
        memory_percent=WORKLOADS["light"].memory_percent,
        runtime=WORKLOADS["light"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/draw_figures.py"


rule write_report:
    """Put the saved results in words, on one page with the figures."""
    input:
        work=lambda wildcards: [PLAN.work(*each) for each in reported(wildcards)],
        records=published("{dataset}", "table"),
    output:
        work("report"),
    log:
        log_of("report"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: 1
    resources:
        mem_mb=WORKLOADS["light"].mem_mb,
        memory_percent=WORKLOADS["light"].memory_percent,
        runtime=WORKLOADS["light"].runtime,
    params:
        dataset=settings,
        steps=lambda wildcards: list(map("/".join, reported(wildcards))),
    script:
        "../../scripts/write_report.py"


rule combine:
    """Combine the effects and the networks of the datasets."""
    input:
        [published(name, "report") for name in SETTINGS.wanted],
    output:
        across("combine", "combine"),
    log:
        "results/.index/logs/combine.log",
    localrule: True
    conda:
        "../../envs/cotaxa.yaml"
    params:
        stages={name: DATASETS[name]["stages"] for name in SETTINGS.wanted},
        settings=SETTINGS.combine,
    script:
        "../../scripts/combine.py"


rule write_index:
    """Say on one page what holds across the datasets, and what each has found."""
    input:
        combined=across("combine", "combine"),
        reports=reports,
        clock=lambda wildcards: newer_if(not (results() / "index.html").exists()),
    output:
        directory(across("index", "write_index")),
    log:
        "results/.index/logs/write_index.log",
    localrule: True
    conda:
        "../../envs/cotaxa.yaml"
    script:
        "../../scripts/write_index.py"
