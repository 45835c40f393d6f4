from ternary_gemv.api.context import Context
from ternary_gemv.base.errors import KernelError
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.cli.options import CompilerName, ConfigFile, KernelName
from ternary_gemv.cli.variants import each_variant
from ternary_gemv.records.schema import A64FX_BITS
from ternary_gemv.verify.judge import verify


def check(
    kernel: KernelName, *, compiler: CompilerName = "gcc", configfile: ConfigFile = None
) -> None:
    """Verify one kernel against the oracle, at every vector length."""
    context = Context(configfile)
    with each_variant(context.variants(kernel), lambda k: _check(context, k, compiler)) as lines:
        for line in lines:
            print(line)


def _check(context: Context, entry: Kernel, compiler: str) -> str:
    entry.require(vector_bits=A64FX_BITS)
    with context.built(entry, compiler) as harness:
        verdict = verify(entry, harness)
        if verdict.problem:
            failed = [f"\n  {c.case}: {c.problem}" for c in verdict.checks if not c.passed]
            raise KernelError(verdict.problem + "".join(failed[1:]))
    lengths = ", ".join(map(str, sorted({check.vector_bits for check in verdict.checks})))
    return f"{entry.name} ({compiler}) passed {len(verdict.checks)} checks at {lengths} bits"
