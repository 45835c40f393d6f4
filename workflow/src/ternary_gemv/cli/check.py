from ternary_gemv.api.context import Context
from ternary_gemv.base.errors import KernelError
from ternary_gemv.cli.options import CompilerName, ConfigFile, KernelName
from ternary_gemv.verify.judge import verify


def check(
    kernel: KernelName, *, compiler: CompilerName = "gcc", configfile: ConfigFile = None
) -> None:
    """Verify one kernel against the oracle, at every vector length."""
    context = Context(configfile)
    entry = context.kernel(kernel)
    with context.built(entry, compiler) as harness:
        verdict = verify(entry, harness)
        if verdict.problem:
            failed = [f"\n  {c.case}: {c.problem}" for c in verdict.checks if not c.passed]
            raise KernelError(verdict.problem + "".join(failed[1:]))
    lengths = ", ".join(map(str, sorted({check.vector_bits for check in verdict.checks})))
    print(f"{entry.name} ({compiler}) passed {len(verdict.checks)} checks at {lengths} bits")
