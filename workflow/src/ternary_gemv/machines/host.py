"""Facts about the machine that this process runs on."""

import os
import platform
import re
from pathlib import Path

import psutil

from ternary_gemv.machines.capacity import CacheLevel, Capacity

SYSTEM = Path("/sys/devices/system")


# Some firmware describes no caches. Assuming large ones costs time, not truth.
UNKNOWN_CACHE = CacheLevel(32 << 20, 8)


def has_sve() -> bool:
    features = Path("/proc/cpuinfo").read_text()
    return platform.machine() == "aarch64" and re.search(r"\bsve\b", features) is not None


def vector_bits() -> int:
    """What a new process gets; 0 without SVE."""
    return 8 * int(Path("/proc/sys/abi/sve_default_vector_length").read_text()) if has_sve() else 0


def _allowed_in(mask_file: Path) -> int:
    mask = int(mask_file.read_text().replace(",", ""), 16)
    return sum(mask >> cpu & 1 for cpu in os.sched_getaffinity(0))


def cores() -> int:
    return len(os.sched_getaffinity(0))


def thread_counts() -> list[int]:
    """One core, one NUMA node, and all that this process may use."""
    node = max(map(_allowed_in, SYSTEM.glob("node/node*/cpumap")), default=0)
    return sorted({1, node or 1, cores()})


def capacity() -> Capacity:
    sizes = SYSTEM.glob(f"cpu/cpu{min(os.sched_getaffinity(0))}/cache/index*/size")
    caches = [
        CacheLevel(
            int(size.read_text().strip().rstrip("K")) << 10,
            _allowed_in(size.with_name("shared_cpu_map")),
        )
        for size in sizes
    ]
    # A virtual machine may describe its private caches and hide the shared one.
    caches += [] if any(level.bytes >= 8 << 20 for level in caches) else [UNKNOWN_CACHE]
    return Capacity(caches, psutil.virtual_memory().total // 2)


def identity() -> list[object]:
    """Samples from another host, or another CPU set, are not this one's."""
    return [platform.node(), sorted(os.sched_getaffinity(0))]
