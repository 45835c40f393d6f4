snakefile: target.smk
cores: all
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
quiet: [reason] # It would print every rule's parameters, several pages of them.
