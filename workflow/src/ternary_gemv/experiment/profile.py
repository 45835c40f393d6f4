"""The three choices that a profile makes. Code asks for one of these, never for the name."""

from typing import Literal, NamedTuple


class Profile(NamedTuple):
    name: str
    """Of its folder under results/."""
    machine: str | None
    """A file under config/machines/, or None for this host."""
    scheduler: Literal["pjm"] | None
    basis: Literal["measured", "emulated"]


QEMU = Profile("qemu", machine="a64fx", scheduler=None, basis="emulated")
FUGAKU = Profile("fugaku", machine="a64fx", scheduler="pjm", basis="measured")
NATIVE = Profile("native", machine=None, scheduler=None, basis="measured")
