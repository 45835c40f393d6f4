import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT
from ternary_gemv.api.context import Context
from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import MAX_DIMENSION, Shape, parse_shape
from ternary_gemv.base.validation import read_yaml
from ternary_gemv.build.catalog import CustomLayout, Kernel
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.config.schema import Config, Fugaku, Slurm
from ternary_gemv.config.workspace import Workspace
from ternary_gemv.experiment.experiment import Experiment
from ternary_gemv.experiment.profile import QEMU
from ternary_gemv.records.machine import Machine

HERE = Workspace(ROOT, ROOT)


def experiment_of(text):
    return Experiment(HERE, QEMU, HERE.config(yaml.safe_load(text)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("thread: [1]", "unknown key 'thread'. Did you mean 'threads'. Allowed: machine, kernels"),
        ("fugaku: {grop: a}", "fugaku: unknown key 'grop'.*Allowed: .*group, resource_group"),
        ("kernels: [sve_dot]", "unknown kernel 'sve_dot'.*Allowed: scalar, sve_fma"),
        ("fugaku.group: a", "write fugaku.group as nested keys"),
        ("kernels: []", "kernels: .*at least 1"),
        ("models: [gpt]", "unknown model 'gpt'.*bitnet-b1.58-2b-4t"),
        ("shapes: [0x5]", "ROWSxCOLS, each from 1 to 1048576.*hexadecimal"),
        ("shapes: ['0x5']", "0x5 is not allowed: use ROWSxCOLS, each from 1 to 1048576"),
        ("shapes: [1048576x1048576]", "at most 2147483648 weights"),
        ("compilers: [icc]", "'gcc', 'clang' or 'fujitsu', not 'icc'"),
        ("threads: [49]", "use 1 to 48"),
        ("threads: [yes]", "not a number"),
        ("cache: [warm]", "'cold' or 'hot'"),
        ("seed: -1", "seed: .*greater than or equal to 0"),
        ("models: []", "nothing to study"),
        ("checkpoints: [nowhere]", "nowhere does not exist"),
        ("fugaku: {max_node_hours: .nan}", "finite"),
        ('fugaku: {launcher: "a \'b"}', "launcher: No closing quotation"),
        ("extra_kernels: [{name: a b, source: run, layout: dot_2bit}]", "name: .*pattern"),
        ("extra_kernels: [{name: a, source: run, layout: dot_2bit, flags: [-Ia]}]", "include_dirs"),
        ("extra_kernels: [{name: a, source: run, layout: dot}]", "unknown layout 'dot'"),
        ("extra_kernels: [{name: scalar, source: run, layout: dot_2bit}]", "two kernels are named"),
    ],
)
def test_a_mistake_is_refused_with_the_allowed_values(text, message):
    with pytest.raises(UserError, match=message):
        experiment_of(text)


def test_values_as_users_type_them():
    experiment = experiment_of(
        "{kernels: 'Scalar, SVE_FMA', models: BitNet-b1.58-2B-4T, shapes: [7 X 9, 7x9], "
        "compilers: GCC, threads: ['12', 1, 1], cache: Cold, seed: , fugaku: {group: 'null'}}"
    )
    assert experiment.builds == [("scalar", "gcc"), ("sve_fma", "gcc")]
    assert list(map(str, experiment.subjects.shapes)) == [
        "3840x2560",
        "2560x2560",
        "13824x2560",
        "2560x6912",
        "7x9",
    ]
    assert (experiment.threads, experiment.config.cache, experiment.config.fugaku.group) == (
        [1, 12],
        ["cold"],
        None,
    )


@given(rows=st.integers(1, MAX_DIMENSION), cols=st.integers(1, MAX_DIMENSION))
def test_shapes_round_trip(rows, cols):
    assert parse_shape(str(Shape(rows, cols))) == (rows, cols)


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("0123x,. -\0a", max_size=9)
)
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(scalars, scalars, max_size=2)


@given(st.dictionaries(st.sampled_from(list(Config.model_fields)), values, max_size=2))
def test_any_value_is_taken_or_refused_in_words(typed):
    try:
        assert isinstance(HERE.config(typed), Config)
    except UserError as error:
        assert any(key in str(error) for key in typed)


def test_a_folders_own_files_go_over_the_projects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config/machines").mkdir(parents=True)
    (tmp_path / "config/machines/a64fx.yaml").write_text("clock_hz: 1.8e+9")
    (tmp_path / "config/config.yaml").write_text("fugaku: {group: mine}")
    here = Workspace.here()
    assert (here.machine().clock_hz, here.machine().groups) == (1.8e9, 4)
    site = here.config({"fugaku": {"max_node_hours": 3}}).fugaku
    assert (site.group, site.max_node_hours) == ("mine", 3)


def test_in_a_plain_folder_a_configfiles_paths_start_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.c").touch()
    (tmp_path / "mine.yaml").write_text("extra_kernels: [{name: k, source: k.c, layout: dot_2bit}]")
    assert Context(tmp_path / "mine.yaml").kernel("k").source == tmp_path / "k.c"


def test_the_schema_file_and_the_docs_follow_the_code():
    schema = Config.model_json_schema()
    assert json.loads((ROOT / "workflow/schemas/config.schema.json").read_text()) == schema
    for key, entry in (schema["properties"] | schema["$defs"]["Fugaku"]["properties"]).items():
        assert {"description", "default"} <= entry.keys(), key
    pages = {
        "config/README.md": (Config, Fugaku, Slurm),
        "docs/your-kernel.md": (Kernel, CustomLayout),
    }
    text = (ROOT / "docs/machines.md").read_text()
    assert [key for key in Machine.model_fields if key.split("_", 1)[-1] not in text] == []
    for page, models in pages.items():
        text = (ROOT / page).read_text()
        assert [key for m in models for key in m.model_fields if f"{key}`" not in text] == []


@pytest.mark.parametrize(
    ("tool", "message"),
    [("qemu", "qemu-aarch64.* not on the path.*qemu-user"), ("fujitsu", "fccpx.*lang")],
)
def test_a_missing_tool_is_named_with_its_remedy(monkeypatch, tmp_path, tool, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=message):
        Toolchain(tmp_path, "system")[tool]


@pytest.mark.parametrize(
    ("script", "message"),
    [("exit 1", "does not run"), ("echo LLVM version 14.0.6", "needs llvm-mca 22")],
)
def test_an_unusable_tool_is_named(monkeypatch, tmp_path, script, message):
    (tmp_path / "llvm-mca").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "llvm-mca").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=message):
        Toolchain(tmp_path, "system")["llvm-mca"]


def test_the_machine_file_refuses_an_unknown_key(tmp_path):
    (tmp_path / "config/machines").mkdir(parents=True)
    (tmp_path / "config/machines/a64fx.yaml").write_text("clock_ghz: 2.2")
    with pytest.raises(UserError, match=r"unknown key 'clock_ghz'. Did you mean 'clock_hz'"):
        Workspace(ROOT, tmp_path).machine()


def test_l2_is_what_fugakus_assistant_cores_leave():
    assert HERE.machine().l2_bytes_per_group == 7 << 20


def test_a_key_may_override_a_merged_one_but_not_repeat(tmp_path):
    path = tmp_path / "merged.yaml"
    path.write_text("a: &a {x: 1}\ndeep: {b: &b {<<: *a, x: 2}}\nc: {<<: *b, x: 3}\n")
    assert read_yaml(path) == {"a": {"x": 1}, "deep": {"b": {"x": 2}}, "c": {"x": 3}}
    path.write_text("c:\n  <<: {x: 1,\n    x: 2}\n")
    with pytest.raises(UserError, match="'x' is set twice, on lines 2 and 3"):
        read_yaml(path)
