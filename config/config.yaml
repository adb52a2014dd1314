# The defaults. Your own file, given with `--configfile`, needs only what differs.
# docs/configuration.md explains every setting. A dataset may override any of those above `jobs`,
# and any analysis's section, such as `network: {fdr: 0.1}`.

seed: 1
stages: null  # all that apply
report_sample_ids: false

filters:                   # applied in this order
  - relative_depth: 0.1    # samples with at least a tenth of the median depth
  - group_prevalence: 0.1  # taxa in as many samples as a tenth of the smallest group
  - most_abundant: 500     # and no more taxa than this

jobs: 1       # bootstraps, resamples and mixture starts are split into this many jobs
memory_gb: 8  # a large table gets only as many cores as fit in this
mirror: null  # a folder that is searched, by file name, before any download

services:
  mgnify: https://www.ebi.ac.uk/metagenomics/api/v2
  mgnify_files: https://ftp.ebi.ac.uk/pub/databases/metagenomics/mgnify_results
  ena_portal: https://www.ebi.ac.uk/ena/portal/api
  ena_browser: https://www.ebi.ac.uk/ena/browser/api

datasets:
  twins:
    description: >-
      Gut samples from a study of lean and obese twins (Turnbaugh et al. 2009), as shipped with
      R's DirichletMultinomial (Holmes et al. 2012). Most people gave two samples, which are not
      counted as independent. The people are also related to each other, and the data do not say
      who to whom, so p-values and intervals here are somewhat too confident.
    table: resources/twins/Twins.csv
    metadata: resources/twins/metadata.tsv
    subject: subject
    group: weight_class

  paper:
    on_request: true
    regenerate_paper: true
    description: >-
      The table of "Dependence Structure Analysis and Its Application in Human Microbiome",
      rebuilt from an early release of the American Gut Project. These filters give the paper's
      289 x 127 table; those that its text describes do not. No health filter applies.
    table: https://raw.githubusercontent.com/zdk123/SpiecEasi/faed6a4476fe0a8dc701ea15cbdfe98d56ce6704/inst/extdata/study_1925_closed_reference_otu_table.biom
    sha256: 5ea1fd48aa065c0f272b059f6ad3ed5edcc92c5f7e265e242fbfdbf3b78cf669
    filters:
      - occurrences: 194
      - depth: 12000

  erp012803:
    on_request: true
    description: >-
      The American Gut Project as EBI holds it now, filtered as the paper describes. Its taxa are
      MGnify's, not the paper's OTUs.
    study: ERP012803
    study_table: ssu
    subject: host_subject_id
    filters:
      - keep:
          body_site: UBERON:feces
      - keep:
          ibd: [I do not have this condition, I do not have IBD]
      - keep:
          diabetes: [I do not have this condition, I do not have diabetes]
      - depth: 10800
      - prevalence: 0.37
