from json import dumps

from ternary_gemv.api.context import Context
from ternary_gemv.base.shapes import parse_shape, verifiable
from ternary_gemv.build.builder import LISTING
from ternary_gemv.cli.options import CompilerName, ConfigFile, KernelName
from ternary_gemv.cycles.node import model_cells
from ternary_gemv.experiment.workloads import single
from ternary_gemv.records.schema import Cell
from ternary_gemv.verify.judge import require_right


def model(
    kernel: KernelName,
    *,
    shape: str,
    threads: int = 1,
    compiler: CompilerName = "gcc",
    json: bool = False,
    configfile: ConfigFile = None,
) -> None:
    """Model a kernel's speed on the A64FX, from the instructions that it runs.

    Parameters
    ----------
    shape
        ROWSxCOLS, such as 2560x6912.
    threads
        Threads for the rate from cold memory, 1 to 48.
    json
        Print one JSON object.
    """
    size = verifiable(parse_shape(shape))
    context = Context(configfile)
    entry = context.kernel(kernel)
    cell = Cell(
        kernel=entry.name, compiler=compiler, workload=single(size), threads=threads, cache="cold"
    )
    with context.built(entry, compiler) as harness:
        modelled = model_cells(context.workspace.machine(), entry, harness, context.tools, [cell])
        require_right(entry, harness, [size])
    (result,) = modelled.cells
    rate = size.weights / result.seconds / 1e9
    bits = 8 * result.bytes / size.weights
    if json:
        setting = {"kernel": entry.name, "compiler": compiler, **size._asdict(), "threads": threads}
        rates = {"weights_per_cycle": result.weights_per_cycle, "gweights_per_s": rate}
        print(dumps({**setting, "basis": "modelled", **rates, "bits_per_weight": bits}))
        return
    times = {
        "prepare": result.prepare_seconds,
        "core": result.core_seconds,
        "memory": result.load_seconds,
        "barrier": result.barrier_seconds,
    }
    mix = modelled.instructions_per_weight
    print(
        f"{entry.name} ({compiler}), {size}, {bits:.3f} bits a weight. Modelled, not measured:",
        f"  {result.weights_per_cycle:.2f} weights a cycle (one core, operands in L1)",
        f"  {rate:.1f} G weights/s ({threads} thread{'s' * (threads > 1)}, cold)",
        "  microseconds: " + ", ".join(f"{name} {1e6 * time:.2f}" for name, time in times.items()),
        "  instructions: " + ", ".join(f"{k} {n / sum(mix.values()):.0%}" for k, n in mix.items()),
        "The model knows no TLB, prefetcher or page placement.",
        f"Disassembly: {harness.binary.with_name(LISTING)}",
        sep="\n",
    )
