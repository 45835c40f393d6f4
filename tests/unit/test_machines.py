"""Machine files, and recognising the host."""

import shutil

import pytest

from support import ROOT
from support.made_up import MadeUp, only
from ternary_gemv.analysis import tables
from ternary_gemv.analysis.study import read_study
from ternary_gemv.base.errors import UserError
from ternary_gemv.config.workspace import Workspace
from ternary_gemv.experiment.experiment import Experiment
from ternary_gemv.experiment.profile import FUGAKU, NATIVE
from ternary_gemv.machines import host
from ternary_gemv.pipeline.wiring import Wiring
from ternary_gemv.records.raw import read_record, write_record
from ternary_gemv.records.schema import Manifest


@pytest.fixture
def here(tmp_path):
    (tmp_path / "config/machines").mkdir(parents=True)
    return Workspace(ROOT, tmp_path)


def pretend(monkeypatch, maker, part, bits):
    facts = {"CPU implementer": maker, "CPU part": part, "Features": "fp asimd sve"}
    monkeypatch.setattr(host, "_cpu_facts", lambda: facts)
    monkeypatch.setattr(host, "vector_bits", lambda: bits)


def test_two_files_never_share_a_folder(here, tmp_path):
    names = ["graviton4.yaml", "a/graviton4.yaml", "config/machines/my box.yaml"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "config/machines/grace.yaml", tmp_path / name)
    tags = [here.machine_tag(name) for name in [*names, "graviton4"]]
    assert len(set(tags)) == 4
    assert here.machine_tag(str(tmp_path / names[0])) == tags[0]
    assert here.machine_tag("My Box") == tags[2]
    assert {here.machine(name).name for name in names} == {"Grace"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: Mine", "vector_bits: Field required"),
        ("clock_Hz: 1", "Did you mean 'clock_hz'"),
        (None, "unknown machine 'mine'.*graviton4, or a file"),
    ],
)
def test_a_bad_machine_file_is_refused_with_the_cause(here, tmp_path, text, words):
    if text:
        (tmp_path / "config/machines/mine.yaml").write_text(text)
    with pytest.raises(UserError, match=words):
        here.machine("mine")


def test_fugaku_has_only_one_kind_of_node(here):
    with pytest.raises(UserError, match="for the A64FX, not the Grace"):
        Experiment(here, FUGAKU, here.config({"machine": "grace"}))


@pytest.mark.parametrize(
    ("cpu", "vendor", "name"),
    [
        (("0x46", "0x001", 512), "", "A64FX"),
        (("0x41", "0xd4f", 128), "Amazon EC2", "Graviton4"),
        (("0x41", "0xd4f", 128), "Google", None),
        (("0x41", "0xd40", 128), "Amazon EC2", None),
    ],
)
def test_a_known_host_is_recognised_and_needs_no_model(
    here, tmp_path, monkeypatch, cpu, vendor, name
):
    pretend(monkeypatch, *cpu)
    monkeypatch.setenv("PATH", "")
    (tmp_path / "vendor").write_text(vendor)
    text = (ROOT / "config/machines/graviton4.yaml").read_text()
    own = text.replace("marks: {", f"marks: {{{tmp_path}/vendor: Amazon}} # ")
    (tmp_path / "graviton4.yaml").write_text(own)
    config = here.config({"toolchain": "system", "machine": "graviton4.yaml"})
    monkeypatch.setattr(Workspace, "machine_names", lambda _: ["a64fx"])
    experiment = Experiment(here, NATIVE, config)
    assert (experiment.machine and experiment.machine.name, experiment.is_modelled) == (name, False)
    assert experiment.threads == host.thread_counts()
    assert "sve_dot_2bit" in experiment.kernels
    assert any("qemu" in each.reason for each in experiment.skipped) == bool(name)


def test_an_fx700_is_set_against_the_model_at_its_own_clock_and_not_called_faulty(tmp_path):
    made_up = MadeUp(tmp_path, only("scalar"), threads=(1,)).write()
    made_up.time(node=2 / 1.8, clock_hz=1.8e9)
    path = made_up.raw / "manifest.json"
    write_record(path, read_record(path, Manifest).model_copy(update={"on_host": True}))
    study = read_study(made_up.raw)
    assert [rate.flags for rate in study.rates if rate.flags] == []
    assert tables.model_error(study)["error"].abs().max() < 1e-6


def test_another_cpu_gets_another_native_folder(tmp_path, monkeypatch):
    def target(*cpu):
        pretend(monkeypatch, *cpu)
        wiring = Wiring(ROOT, NATIVE, {}, [], dry_run=True)
        wiring.start([], in_threads=True)
        return wiring.name

    monkeypatch.chdir(tmp_path)
    first, second = ("0x41", "0xd49", 128), ("0x48", "0xd02", 256)
    names = [target(*cpu) for cpu in (first, second, first)]
    assert names == ["native", "native-implementer-0x48-part-0xd02", "native"]
