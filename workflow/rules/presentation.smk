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
        runtime=WORKLOADS["light"].runtime,
    params:
        dataset=settings,
        steps=lambda wildcards: list(map("/".join, reported(wildcards))),
    script:
        "../../scripts/write_report.py"


rule write_index:
    """Compare the datasets on one page."""
    input:
        [published(name, "report") for name in SETTINGS.wanted],
        reports=reports,
        clock=lambda wildcards: newer_if(not (results() / "index.html").exists()),
    output:
        directory(f"results/.index/work/index/{text_digest(repr(SETTINGS.wanted))[:16]}"),
    log:
        "results/.index/logs/write_index.log",
    localrule: True
    conda:
        "../../envs/cotaxa.yaml"
    script:
        "../../scripts/write_index.py"
