snakefile: target.smk
cores: all
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
force-use-threads: true # Each job is a fork already, and would otherwise start Snakemake anew.
quiet: [reason] # It would print every rule's parameters, several pages of them.
