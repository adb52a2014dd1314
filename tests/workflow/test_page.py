"""The report in a real browser, at phone and desktop widths, with 500 taxa."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cotaxa import Table
from cotaxa.analyses.references import HOLMES
from cotaxa.analyses.section import Graph, Layer, Listing, Part, Section
from cotaxa.report.chapter import Chapter
from cotaxa.report.data import data_section
from cotaxa.report.outline import Report
from cotaxa.report.page import render_report
from cotaxa.study.dataset import Dataset
from cotaxa.tables.filters import apply_filters

ODD = '=</script><b>"Odd"</b>'
IDS = [ODD, *(f"otu{number}" for number in range(1, 501))]
P_VALUES = [0.03, 2e-9, 0.005, float("nan"), 0.5, 1e-12]
PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1366, "height": 768}}


def layer(name, pairs, **options):
    edges = pd.DataFrame([(IDS[a], IDS[b]) for a, b in pairs], columns=["taxon_a", "taxon_b"])
    values = np.linspace(0.6, 0.1, len(edges))
    edges = edges.assign(value=values, ci_low=values - 0.1, ci_high=values + 0.1, q=0.01)
    return Layer(name, edges, "A note.", **options)


def report(folder, figures=("chain",), rows=30):
    """Taxa 0 to 399 form a chain. Those up to 499 have no edge, and the filters drop the last."""
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 50, (20, 501)) * (np.arange(501) < 500)
    lineages = ["", *(f"k__Bacteria;p__Phylum{n % 3};g__Genus{n}x" for n in range(1, 501))]
    samples = [f"tube{number}" for number in range(20)]
    table = Table.from_matrix(counts, samples, IDS, lineages)
    table, ledger = apply_filters(table, [{"prevalence": 0.1}])
    places = np.arange(400)
    nodes = pd.DataFrame({"id": IDS[:400], "x": places % 20, "y": -(places // 20)})
    nodes = nodes.assign(module=places // 100 + 1, hub=places == 1)
    layers = [
        layer("All samples", pairwise(places)),
        layer("Lagged", [(1, 7)], directed=True),
    ]
    tests = pd.DataFrame({"Taxon": [table.display(taxon) for taxon in IDS[:6]], "p": P_VALUES})
    long = pd.DataFrame(rng.normal(size=(rows, 8))).assign(Row=np.arange(rows))
    listings = [
        Listing(
            "Tests",
            tests.assign(Text=["12%", "9%", "100%"] * 2),
            floors={"p": [0, 0, 0.005, 0, 0, 0]},
        ),
        *(Listing(f"Long {number}", long) for number in range(8)),
        Listing("Members", pd.DataFrame({"id": samples}), "members.tsv", names_samples=True),
    ]
    section = Section(
        "Associations",
        finding="They form a chain.",
        limit="Weak ones are missed.",
        graph=Graph(nodes, layers),
        listings=listings,
        parts=[Part("Groups", "They are alike.", folded=True)],
        facts={"otu450": ["It has no partner."]},
        methods=f"As before ({HOLMES.cited}).",
        references=[HOLMES],
    )
    captions = dict.fromkeys(figures, "A picture.")
    chapters = [
        Chapter("network", "What goes together?", section, captions, folder / "figures"),
        Chapter("data", "", data_section(Dataset.of(table), ledger, {})),
    ]
    return Report("gut", chapters, 1, "seed: 1", {"cotaxa": "9.9", "numpy": "8.8"})


def write_figure(folder, name, size):
    (folder / "figures").mkdir(exist_ok=True)
    noise = np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)
    Image.fromarray(noise).save(folder / f"figures/{name}.png", compress_level=0)
    (folder / f"figures/{name}.pdf").write_bytes(b"%PDF-" + bytes(size**2))


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The page is alone in its folder, as when it is sent to somebody."""
    results, elsewhere = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("mail")
    write_figure(results, "chain", 200)
    (elsewhere / "report.html").write_text(render_report(report(results)), "utf-8")
    return (elsewhere / "report.html").as_uri()


@pytest.fixture
def page(browser, address, request):
    context = browser.new_context(**getattr(request, "param", DESKTOP))
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.goto(address)
    yield page
    context.close()
    assert problems == []


def look_up(page, words, label="Find a taxon"):
    page.get_by_label(label).fill(words)
    page.keyboard.press("Enter")


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value.path().read_bytes()


def test_the_page_stays_under_5_mb(tmp_path):
    names = [f"figure{number}" for number in range(10)]
    for name in names:
        write_figure(tmp_path, name, 600)
    page = render_report(report(tmp_path, names, rows=2_500))
    assert len(page.encode()) < 5_000_000
    assert page.count("data:image/png") == 10
    assert "the first 600 of 2,500 rows" in page


def test_findings_come_first_and_no_sample_is_named(page):
    assert page.locator(".findings dt").all_inner_texts() == [
        "What goes together?",
        "How far can I trust it?",
    ]
    assert "500 of 501 taxa" in page.inner_text(".understood")
    assert "tube" not in page.content()
    assert page.locator("main b").count() == 0
    page.locator(".findings").get_by_role("link", name="Groups").click()
    page.locator("#network .part .lead").wait_for()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("genus450x", ["of a sample on average", "Phylum0", "It has no partner."]),
        ("OTU500", ["dropped before the analysis"]),
        ("odd", [ODD]),
    ],
)
def test_any_taxon_can_be_looked_up(page, words, expected):
    look_up(page, words)
    assert all(each in page.inner_text("dialog") for each in expected)


def test_back_closes_a_taxon_and_stays_on_the_page(page, address):
    page.locator("#network td").get_by_role("button", name="Genus2x").click()
    page.locator("dialog").wait_for()
    page.go_back()
    page.locator("dialog").wait_for(state="hidden")
    assert page.url == address


def test_tables_sort_numbers_as_numbers(page):
    listing = page.locator(".listing", has_text="Tests")
    listing.get_by_role("button", name="p", exact=True).click()
    shown = listing.locator("td:nth-child(2)").all_inner_texts()
    assert shown == ["1e-12", "2e-09", "≤ 0.005", "0.03", "0.5", ""]
    listing.get_by_role("button", name="Text").click()
    assert listing.locator("td:nth-child(3)").all_inner_texts()[::2] == ["9%", "12%", "100%"]
    long = page.locator(".listing", has_text="Long 0")
    long.locator("summary").click()
    for _ in range(2):
        long.get_by_role("button", name="Row").click()
    assert long.locator("td:last-child").first.inner_text() == "29"
    long.get_by_role("button", name="Show all").click()
    assert long.locator("tbody tr").count() == 30


def test_tables_and_figures_download_from_the_page_alone(page):
    link = page.locator(".listing", has_text="Tests").get_by_role("link")
    rows = pd.read_csv(io.BytesIO(download(page, link)), sep="\t", dtype=str)
    assert rows["Taxon"][0] == f"'{ODD}"
    assert rows["p"].tolist()[:3] == ["0.03", "2e-9", "≤ 0.005"]
    assert download(page, page.get_by_role("link", name="PDF")).startswith(b"%PDF")
    picture = download(page, page.get_by_role("link", name="PNG"))
    assert Image.open(io.BytesIO(picture)).size == (200, 200)


def test_methods_are_copied_with_versions_and_references(page):
    page.get_by_role("button", name="Copy methods").click()
    page.get_by_text("Copied.").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    for words in ("cotaxa 9.9", "NumPy 8.8", "(Holmes et al. 2012)", HOLMES.text):
        assert words in copied
    assert HOLMES.bibtex in download(page, page.get_by_role("link", name="BibTeX")).decode()


def test_the_explorer_switches_networks_on_one_layout(page):
    def place():
        return page.locator(".nodes path").nth(7).get_attribute("transform").partition("scale")[0]

    before = place()
    page.locator("[name=layer]").select_option("1")
    assert (page.locator(".edges path").count(), place()) == (1, before)
    look_up(page, "genus7x", "Show in the network")
    assert "is predicted by" in page.inner_text(".explorer aside")
    page.get_by_label("Colour by").select_option(label="phylum")
    assert "Phylum2" in page.inner_text(".legend")


def test_the_explorer_works_by_keyboard(page):
    page.get_by_label("Show in the network").focus()
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.ariaLabel") == "Genus1x (otu1)"
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text(".explorer aside h3") == "Genus22x (otu22)"
    page.keyboard.press("Escape")
    assert page.inner_text(".explorer aside h3") == "All samples"


def test_after_back_the_controls_match_the_picture(page):
    page.get_by_label("At least").fill("0.5")
    look_up(page, "genus7x", "Show in the network")
    lines = page.locator(".edges path").count()
    assert 0 < lines < 399
    page.goto("about:blank")
    page.go_back()
    assert page.get_by_label("At least").input_value() == "0.5"
    assert page.locator(".edges path").count() == lines
    assert page.inner_text(".explorer aside h3") == "Genus7x (otu7)"


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_on_a_phone_names_are_legible_and_a_swipe_scrolls(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator(".stage > svg").evaluate("svg => svg.scrollIntoView()")
    heights = page.locator(".labels text:visible").evaluate_all(
        "names => names.map(name => name.getBoundingClientRect().height)"
    )
    assert len(heights) > 8
    assert min(heights) >= 12
    top, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, y in [("Start", 400), *(("Move", y) for y in range(380, 150, -40))]:
        points = [{"x": 180, "y": y}]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.evaluate("new Promise(done => setTimeout(done, 300))")
    assert page.evaluate("scrollY") > top + 100
