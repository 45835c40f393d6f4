# Snakemake loads this beside any --profile, and lets it win: keep targets and executors out.
# The workflow's own lock dies with its process, so a killed run can simply be started again.
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
force-use-threads: true # Each job is a fork already, and would otherwise start Snakemake anew.
cores: all
quiet: [reason] # It would print every rule's parameters, several pages of them.
