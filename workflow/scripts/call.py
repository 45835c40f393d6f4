"""Every rule's script: it calls the function that the rule's `call` parameter names."""

from typing import TYPE_CHECKING

from ternary_gemv.pipeline.call import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run_job(snakemake)
