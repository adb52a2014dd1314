rule download:
    """Get one of a dataset's files from its address, or from the mirror."""
    output:
        work("download.{role}"),
    log:
        log_of("download.{role}"),
    localrule: True
    conda:
        "../../envs/cotaxa.yaml"
    params:
        dataset=settings,
        generation=generation("download.{role}"),
        mirror=unrecorded(SETTINGS.mirror),
    script:
        "../../scripts/download.py"


rule fetch_study:
    """Get a study's table from MGnify and its samples' attributes from ENA."""
    output:
        work("study"),
    log:
        log_of("study"),
    localrule: True
    conda:
        "../../envs/cotaxa.yaml"
    params:
        dataset=settings,
        generation=generation("study"),
        services=unrecorded(SETTINGS.services),
        mirror=unrecorded(SETTINGS.mirror),
    script:
        "../../scripts/fetch_study.py"
