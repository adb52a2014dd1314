rule margins:
    """Fit each taxon's share with every margin family."""
    input:
        work_before("margins"),
    output:
        work("margins"),
    log:
        log_of("margins"),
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
        "../../scripts/margins.py"


rule models:
    """Fit every joint family to the whole table and to the focus compositions."""
    input:
        work_before("models"),
    output:
        work("models"),
    log:
        log_of("models"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: WORKLOADS["light"].threads
    resources:
        mem_mb=WORKLOADS["light"].mem_mb,
        memory_percent=WORKLOADS["light"].memory_percent,
        runtime=WORKLOADS["light"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/models.py"


rule tests:
    """Test and rank the families, and give their parameters intervals."""
    input:
        work_before("tests"),
        shares=shares("tests"),
    output:
        work("tests"),
    log:
        log_of("tests"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: WORKLOADS["refitting"].threads
    resources:
        mem_mb=WORKLOADS["refitting"].mem_mb,
        memory_percent=WORKLOADS["refitting"].memory_percent,
        runtime=WORKLOADS["refitting"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/tests.py"


rule community:
    """Compare diversity and composition by each term of the design."""
    input:
        work_before("community"),
    output:
        work("community"),
    log:
        log_of("community"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: 1
    resources:
        mem_mb=WORKLOADS["distances"].mem_mb,
        memory_percent=WORKLOADS["distances"].memory_percent,
        runtime=WORKLOADS["distances"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/community.py"


rule effects:
    """Estimate each taxon's change with the group, the covariates and time."""
    input:
        work_before("effects"),
    output:
        work("effects"),
    log:
        log_of("effects"),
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
        "../../scripts/effects.py"


rule network:
    """Estimate the network of associations, and compare the groups."""
    input:
        work_before("network"),
        shares=shares("network"),
    output:
        work("network"),
    log:
        log_of("network"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: WORKLOADS["resampling"].threads
    resources:
        mem_mb=WORKLOADS["resampling"].mem_mb,
        memory_percent=WORKLOADS["resampling"].memory_percent,
        runtime=WORKLOADS["resampling"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/network.py"


rule mixtures:
    """Find community types, test whether they are distinct, and find equal alphas."""
    input:
        work_before("mixtures"),
        shares=shares("mixtures"),
    output:
        work("mixtures"),
    log:
        log_of("mixtures"),
    conda:
        "../../envs/cotaxa.yaml"
    threads: WORKLOADS["resampling"].threads
    resources:
        mem_mb=WORKLOADS["resampling"].mem_mb,
        memory_percent=WORKLOADS["resampling"].memory_percent,
        runtime=WORKLOADS["resampling"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/mixtures.py"


rule paper_stage:
    """Fit the first paper's composition, and set our numbers beside its own."""
    input:
        work_before("paper"),
    output:
        work("paper"),
    log:
        log_of("paper"),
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
        "../../scripts/paper_stage.py"


rule share:
    """With `jobs` above 1, run one job's share of a stage's bootstraps, resamples or starts."""
    input:
        work_before(None),
    output:
        temp("results/{dataset}/work/{stage}/{digest}.{share}-of-{jobs}"),
    log:
        "results/{dataset}/logs/{stage}.{digest}.{share}-of-{jobs}.log",
    conda:
        "../../envs/cotaxa.yaml"
    threads: WORKLOADS["resampling"].threads
    resources:
        mem_mb=WORKLOADS["resampling"].mem_mb,
        memory_percent=WORKLOADS["resampling"].memory_percent,
        runtime=WORKLOADS["resampling"].runtime,
    params:
        dataset=settings,
    script:
        "../../scripts/share.py"
