"""The records under results/<target>/raw/, which are all that a report is made from.

raw/manifest.json                  Manifest
raw/kernels/<digest>.json          KernelRecord
raw/samples/<job>/cells.json       JobRecord
raw/samples/<job>/<key>-<n>.json   Sample, written by the harness
raw/samples/<job>/node.json        Probe, written by the harness
"""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt

from ternary_gemv.base.shapes import Shape

FORMAT_VERSION = 1
BASELINE = "dense_fp16"
A64FX_BITS = 512
LEAST_HUGE_PAGE_SHARE = 0.9

Basis = Literal["measured", "modelled", "emulated"]
Cache = Literal["cold", "hot"]
InstructionClass = Literal["arithmetic", "unpack", "load", "other"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Stored(Record):
    """A record that is a file of its own."""

    format: int = FORMAT_VERSION


class Workload(Record):
    """What one timed pass computes: `layers` times the products, with a barrier after each."""

    kind: Literal["shape", "ladder", "token_pass"]
    name: str
    layers: int
    products: tuple[Shape, ...]

    @property
    def weights(self) -> int:
        return self.layers * sum(shape.weights for shape in self.products)


class Cell(Record):
    kernel: str
    compiler: str
    workload: Workload
    threads: int
    cache: Cache


class Setting(NamedTuple):
    """What two rates must share to be ranked against each other."""

    basis: Basis
    workload: Workload
    threads: int
    cache: Cache

    def cell(self, kernel: str, compiler: str) -> Cell:
        return Cell(kernel=kernel, compiler=compiler, **self._asdict())


class Build(Record):
    compiler_version: str
    flags: list[str]
    problem: str | None = None
    binary_digest: str | None = None
    """Of the binary that is timed."""


class Check(Record):
    """One verification case at one vector length. `error` and `bound` are the worst row's."""

    case: str
    vector_bits: int
    passed: bool
    error: float
    bound: float
    problem: str | None = None


class Accuracy(Record):
    """The error against float64, relative to the root mean square of the float64 result."""

    activations: Literal["plain", "outliers"]
    rms_error: float
    max_error: float


class Verdict(Record):
    checks: list[Check] = []
    accuracy: list[Accuracy] = []
    problem: str | None = None
    """The first failure in words, be it of the build, the packer or a check."""


class ModelledCell(Record):
    """Times are for one pass: seconds = prepare + stream + barrier."""

    cell: Cell
    bytes: int
    weights_per_cycle: float
    """One core with its operands in L1, preparation included."""
    seconds: float
    prepare_seconds: float
    stream_seconds: float
    """For each product, the longer of its core time and its load time."""
    barrier_seconds: float
    core_seconds: float
    load_seconds: float
    limit_bytes_per_s: float
    """The most that these threads could read from `level`, perfectly balanced."""
    level: Literal["L1", "L2", "memory"]


class Modelled(Record):
    cells: list[ModelledCell] = []
    instructions_per_weight: dict[InstructionClass, float] = {}
    problem: str | None = None


class KernelRecord(Stored):
    """One kernel as one compiler built it."""

    kernel: str
    compiler: str
    description: str = ""
    layout: str
    activations: Literal["f32", "int8"]
    build: Build
    verdict: Verdict = Verdict()
    modelled: Modelled = Modelled()

    @property
    def problem(self) -> str | None:
        """Why the kernel gets no speed figure, if it gets none."""
        return self.build.problem or self.verdict.problem or self.modelled.problem


class TimedCell(Record):
    """A cell with everything that decides its timing, of which `key` is the digest."""

    key: str
    cell: Cell
    copies: int
    build: Build
    basis: Basis


class JobRecord(Stored):
    """The provenance of the samples beside it."""

    job: str
    commit: str
    cells: list[TimedCell]


class Team(Stored):
    """Where a harness process ran."""

    cpu: str
    emulated: bool
    vector_bits: int
    """0 without SVE."""
    cpus: list[int]
    groups: list[int]
    """The CMG, or NUMA node, of each thread, numbered from 0."""
    pinned: bool
    """Each thread was found on a CPU of its own."""
    pages: str
    """How large pages were asked for."""
    huge_page_share: float
    """Of the arenas' bytes, as the operating system reports it."""
    clock_hz: float
    barrier_seconds: float
    """One barrier."""


class Sample(Team):
    """One process's timings of one cell. Times are for one pass."""

    wrong_rows: int
    """Any wrong row voids the sample."""
    bytes: int
    repetitions: int
    seconds: list[float]
    load_seconds: list[float]
    """Reading the same buffers with the same threads, without arithmetic or barriers."""
    prepare_seconds: float

    @property
    def is_void(self) -> bool:
        return self.wrong_rows > 0


class Probe(Team):
    """The node, as checked at the start of a job."""

    fma_per_cycle: float
    problems: list[str]


class Machine(Record):
    """The model's parameters; config/machines/a64fx.yaml gives their sources."""

    name: str
    clock_hz: PositiveFloat
    groups: PositiveInt
    cores_per_group: PositiveInt
    l1_bytes: PositiveInt
    l2_bytes_per_group: PositiveInt
    memory_bytes: PositiveInt
    l1_bytes_per_cycle_core: PositiveFloat
    l2_bytes_per_cycle_core: PositiveFloat
    l2_bytes_per_cycle_group: PositiveFloat
    memory_bytes_per_s_core: PositiveFloat
    memory_bytes_per_s_group: PositiveFloat
    barrier_seconds: NonNegativeFloat

    @property
    def cores(self) -> int:
        return self.groups * self.cores_per_group


class Skipped(Record):
    what: str
    reason: str


class Manifest(Stored):
    """Which of the records in raw/ make up the current experiment."""

    target: str
    version: str
    commit: str
    seed: int
    processes: int
    """Wanted for each timed cell."""
    machine: Machine | None
    """None where nothing is modelled."""
    model_flags: list[str]
    tools: dict[str, str]
    kernels: list[str]
    """File names in raw/kernels/."""
    timed: list[TimedCell]
    failed: dict[str, str]
    """Keys of timed cells whose process crashed or hung, and how."""
    skipped: list[Skipped]
