snakefile: target.smk
cores: all
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
