import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pandas as pd
import pytest
from matplotlib.image import imread

from support import require
from support.made_up import MadeUp, Traits, only
from ternary_gemv.analysis.study import read_study
from ternary_gemv.base.errors import UserError
from ternary_gemv.cli.report import report
from ternary_gemv.report.charts import CHARTS, all_charts

MARKUP = "<img src=x onerror=alert(1)>$\\frac{$"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A Fugaku run in which a kernel named with markup wins and another fails."""
    wide = {f"MY_OWN_KERNEL_WITH_MANY_WORDS_V{n}": Traits(2, n) for n in (1, 2)}
    kernels = only("dense_fp16", "scalar") | wide | {MARKUP: Traits(1, 90)}
    made_up = MadeUp(
        tmp_path_factory.mktemp("results"),
        kernels,
        compilers=("gcc", "clang"),
        threads=(1, 48),
        batches=(4,),
        model="<b>$x_$</b>",
        wider_models=("other",),
        broken={"scalar": "scalar.c:3: <script>alert(2)</script>"},
        skipped={"=cmd()": "no"},
    )
    report(made_up.write().time(node=1.1, events={MARKUP: {}}).results)
    return made_up.results


def outputs(folder):
    made = (folder / "report.html", *folder.glob("tables/*"), *folder.glob("figures/*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in made if path.exists()}


def test_every_figure_comes_in_every_format_and_column_wide(results):
    suffixes = ("png", "svg", "pdf", "csv", "txt")
    expected = {f"{name}.{suffix}" for name in CHARTS for suffix in suffixes}
    assert {path.name for path in (results / "figures").iterdir()} == expected
    for pdf in results.glob("figures/*.pdf"):
        assert re.search(rb"/MediaBox \[ 0 0 252 ", pdf.read_bytes())
    assert "not a measurement" in (results / "figures/instruction_mix.txt").read_text()


def test_the_page_states_the_models_faults_once_and_links_its_sources(results):
    page = (results / "report.html").read_text()
    assert page.count("knows no TLB") == page.count("A second opinion") == 1
    cited = set(re.findall(r"\[([A-Z])\]", page))
    assert cited == set(re.findall(r'href="https://[^"]+">\[([A-Z])\]', page)) == set("GMQRS")


def test_nothing_runs_off_the_edge_of_a_figure(results):
    for png in results.glob("figures/*.png"):
        pixels = imread(png)
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1, png.name


def test_a_copy_of_raw_gives_the_same_bytes_with_no_tools_and_another_style(results, tmp_path):
    shutil.copytree(results / "raw", tmp_path / "theirs")
    (tmp_path / "matplotlibrc").write_text(
        "font.size: 30\ntext.usetex: True\nsavefig.bbox: tight\nsvg.fonttype: none\n"
    )
    subprocess.run(
        [sys.executable, "-c", "from ternary_gemv.cli import main; main()", "report", "."],
        cwd=tmp_path / "theirs",
        env=os.environ | {"PATH": "", "MATPLOTLIBRC": str(tmp_path), "PYTHONHASHSEED": "7"},
        check=True,
    )
    ours, theirs = outputs(results), outputs(tmp_path / "theirs-report")
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []


def test_an_earlier_runs_figures_go_and_the_users_files_stay(results, tmp_path):
    shutil.copytree(results, tmp_path, ignore=shutil.ignore_patterns("raw"), dirs_exist_ok=True)
    (tmp_path / "figures/mine.svg").touch()
    report(MadeUp(tmp_path, only("scalar"), broken={"scalar": "wrong"}).write().raw)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.svg"]
    assert "without any speed figure: scalar (gcc)" in (tmp_path / "report.html").read_text()
    assert pd.read_csv(tmp_path / "tables/summary.csv").empty


@pytest.mark.parametrize("file", ["report.html", "tables/summary.csv"])
def test_a_users_file_under_one_of_our_names_is_never_replaced(results, tmp_path, file):
    ours = shutil.copytree(results, tmp_path / "ours", ignore=shutil.ignore_patterns("raw"))
    raw = MadeUp(tmp_path, only("scalar"), broken={"scalar": "wrong"}).write().raw
    for output in (ours, tmp_path / "paper"):
        (output / "tables").mkdir(parents=True, exist_ok=True)
        (output / file).write_text("Our paper on ternary-gemv")
        before = outputs(output)
        with pytest.raises(UserError, match=f"{file} is not this tool's output"):
            report(raw, output=output)
        assert outputs(output) == before


def test_output_without_its_list_of_files_is_set_aside_and_not_lost(results, tmp_path):
    old = shutil.copytree(results, tmp_path / "old", ignore=shutil.ignore_patterns("raw", ".*"))
    (old / "figures/scaling.pdf").write_text("mine")
    (old / "tables/summary.csv").write_text("mine too")
    report(MadeUp(tmp_path, only("scalar"), broken={"scalar": "wrong"}).write().raw, output=old)
    assert list(old.glob("figures/*")) == []
    assert (old / "kept/figures/scaling.pdf").read_text() == "mine"
    assert (old / "kept/tables/summary.csv").read_text() == "mine too"


def test_emulated_times_are_never_drawn(tmp_path):
    made_up = MadeUp(tmp_path, only("scalar"), basis="emulated").write().time()
    charts = all_charts(read_study(made_up.raw))
    assert {chart.basis for chart in charts.values()} == {"modelled"}
    for chart in charts.values():
        assert "emulated" not in set(chart.rows.filter(like="basis").squeeze(axis=1))


@pytest.mark.parametrize(
    ("settings", "cited"),
    [({}, 5), ({"threads": (12,)}, 0), ({"cpu": "Neoverse V2", "modelled": False}, 0)],
)
def test_published_rates_stand_only_beside_a_whole_a64fx(tmp_path, settings, cited):
    made_up = MadeUp(tmp_path, only("scalar"), **{"threads": (48,)} | settings).write().time()
    rows = all_charts(read_study(made_up.raw))["ranking"].rows
    assert rows["source"].str.contains("lighttransport").sum() == cited


def test_bad_folders_are_refused_with_their_cause(tmp_path):
    made_up = MadeUp(tmp_path / "qemu", only("scalar")).write()
    with pytest.raises(UserError, match=r"holds no manifest.*give .*qemu$"):
        report(tmp_path)
    with pytest.raises(UserError, match="report of another raw/"):
        report(shutil.copytree(made_up.raw, tmp_path / "from-bob"), output=made_up.results)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/scaling.pdf").write_text("mine")
    with pytest.raises(UserError, match=r"scaling\.pdf is not this tool's output"):
        report(tmp_path / "from-bob", output=tmp_path)
    report(tmp_path / "from-bob")
    assert (tmp_path / "from-bob-report/report.html").exists()
    assert (tmp_path / "figures/scaling.pdf").read_text() == "mine"
    (made_up.raw / "manifest.json").write_text('{"format": 9}')
    with pytest.raises(UserError, match="format version 9"):
        report(made_up.results)
    assert not (made_up.results / "tables").exists()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_loads_offline_and_markup_stays_text(results, tmp_path, width):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium and find_spec("playwright"), "needs chromium and playwright")
    from playwright.sync_api import sync_playwright

    address = shutil.copy(results / "report.html", tmp_path / "alone.html").as_uri()
    trouble, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, viewport={"width": width, "height": 640})
        for event in ("console", "pageerror", "requestfailed"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        lead = page.locator(".lead").first.bounding_box()
        assert lead["y"] + lead["height"] <= 640
        tables, shown = page.locator("table").count(), page.locator("table:visible")
        assert shown.count() < tables
        page.emulate_media(media="print")
        assert shown.count() == tables
        page.emulate_media(media="screen")
        for file in ("scaling.pdf", "scaling.csv"):
            with page.expect_download() as download:
                page.get_by_role("link", name=file).click()
            assert download.value.path().read_bytes() == (results / "figures" / file).read_bytes()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")

        assert page.locator(".lead").first.inner_text().startswith("measured")
        assert f"{MARKUP} (gcc) is fastest" in page.locator(".lead").first.inner_text()
        assert page.locator("script, b, img[src=x]").count() == 0
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert drawn == [True] * len(CHARTS)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        clipped = page.evaluate(
            "[...document.querySelectorAll('.scroll')].some(e => e.scrollWidth > e.clientWidth)"
        )
        assert width < 1000 or not clipped
    assert trouble == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
