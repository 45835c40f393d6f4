"""What decides how many copies make a matrix cold, and whether they fit."""

from typing import NamedTuple

from ternary_gemv.records.schema import Machine


class CacheLevel(NamedTuple):
    bytes: int
    cores: int
    """That share one such cache."""


class Capacity(NamedTuple):
    caches: list[CacheLevel]
    memory_bytes: int

    def cache_bytes(self, threads: int) -> int:
        """All levels count, since many CPUs keep a line in only one of them."""
        return sum(level.bytes * -(-threads // level.cores) for level in self.caches)


def capacity_of(machine: Machine, threads: int) -> Capacity:
    """Of the groups in use: weights in an idle CMG's memory would be timed over the ring bus."""
    groups = -(-threads // machine.cores_per_group)
    level = CacheLevel(machine.l2_bytes_per_group, machine.cores_per_group)
    return Capacity([level], machine.memory_bytes * groups // machine.groups)
