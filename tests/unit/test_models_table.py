import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT
from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Decoder
from ternary_gemv.weights.models_table import read_models

HEADER = "name\thidden\tintermediate\tlayers\theads\tkv_heads\thead_size\tsource\n"
ROW = "tiny\t2000\t96\t3\t4\t2\t10\ta paper\n"
TINY = Decoder(
    "tiny", 3, {"qkv": (80, 2000), "o": (2000, 40), "gate_up": (192, 2000), "down": (2000, 96)}, 10
)


def read(folder, content):
    path = folder / "models.tsv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_models(path)


@pytest.mark.parametrize(("cell", "vocabulary"), [("500", 500), ("", None)])
def test_the_vocabulary_is_optional(tmp_path, cell, vocabulary):
    table = HEADER.replace("source", "Vocabulary") + ROW.replace("a paper", cell)
    assert read(tmp_path, table)["tiny"].vocabulary == vocabulary


def test_the_first_shipped_model_has_the_published_number_of_weights():
    model = next(iter(read_models(ROOT / "config/models.tsv").values()))
    assert model.name == "bitnet-b1.58-2b-4t"
    assert {product: str(shape) for product, shape in model.products.items()} == {
        "qkv": "3840x2560",
        "o": "2560x2560",
        "gate_up": "13824x2560",
        "down": "2560x6912",
    }
    assert model.layers * sum(shape.weights for shape in model.products.values()) == 2_084_044_800


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROW,
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n"),
        (HEADER + ROW).replace("\n", "\r"),
        (HEADER + ROW).upper(),
        HEADER.replace("_", " ") + ROW.replace("\t", " \t "),
        "\n\t\t\n" + HEADER + "\t\t\t\n" + ROW.replace("\n", "\t\t\n\n"),
        HEADER + ROW.replace("2000", "2000.00").replace("tiny", '"tiny"'),
        HEADER + ROW.replace("\ta paper", ""),
        HEADER + ROW.replace("a paper", '"two\nlines"'),
        (HEADER + ROW.replace("a paper", "M\u00fcller")).encode("cp1252"),
        "\n".join("\t".join(reversed(line[:-1].split("\t"))) for line in (HEADER, ROW)),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_the_same(tmp_path, content):
    assert read(tmp_path, content) == {"tiny": TINY}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "Its first row"),
        ((HEADER + ROW).replace("\t", ";"), "tabs between"),
        ((HEADER + ROW).encode("utf-16"), "UTF-8"),
        (HEADER.replace("source", "heads") + ROW, "'heads' 2 times"),
        (HEADER + ROW.replace("2000", "2.000"), "line 2: .*hidden: .*not '2.000'"),
        (HEADER + ROW.replace("2000", "2,000"), "line 2: .*hidden: .*not '2,000'"),
        (HEADER + ROW.replace("\t3\t", "\t0\t"), "layers: .*not '0'"),
        (HEADER + "tiny\t2000\n", "intermediate: Field required"),
        (HEADER + ROW.replace("\t96", "\t96\t96"), "9 cells"),
        (HEADER + ROW.replace("\t4\t2\t", "\t2\t4\t"), "multiple of kv_heads"),
        (HEADER + ROW.replace("96", "1000000"), "2000000x2000"),
        (HEADER + ROW.replace("tiny", "../tiny"), "letters, digits"),
        (HEADER + ROW + ROW.replace("tiny\t2000", "Tiny\t64"), "line 3: 'tiny' is listed already"),
        (HEADER + ROW.replace("a paper", '"a') + ROW.replace("a paper", 'b"'), "quotation mark"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content)


@given(place=st.integers(0, len(HEADER + ROW)), inserted=st.binary(min_size=1, max_size=4))
def test_any_edit_gives_valid_shapes_or_a_refusal(tmp_path, place, inserted):
    clean = (HEADER + ROW).encode()
    try:
        models = read(tmp_path, clean[:place] + inserted + clean[place:])
    except UserError as error:
        assert "models.tsv" in str(error)
    else:
        (model,) = models.values()
        assert model.products["o"].rows == model.products["down"].rows >= 2000
