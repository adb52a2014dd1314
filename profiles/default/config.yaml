cores: all
resources: [memory_percent=100]  # jobs run side by side only within `memory_gb`
keep-going: true        # one dataset's failure does not stop the others
rerun-incomplete: true  # what a killed run was writing is made again
scheduler: greedy
# The name of a step's work already changes with its settings, its inputs and its code.
rerun-triggers: [mtime, software-env]
