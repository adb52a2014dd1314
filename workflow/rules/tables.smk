rule prepare_table:
    """Read the tables and their metadata, apply the filters, and settle the study's design."""
    input:
        sources,
    output:
        work("table"),
    log:
        log_of("table"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: 1
    resources:
        mem_mb=WORKLOADS["reading"].mem_mb,
        memory_percent=WORKLOADS["reading"].memory_percent,
        runtime=WORKLOADS["reading"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/prepare_table.py"
