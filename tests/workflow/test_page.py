"""The report in a real browser, at phone and desktop widths, with 500 taxa."""

import base64
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from websockets.sync.client import connect

from cotaxa import Table
from cotaxa.analyses.references import HOLMES
from cotaxa.analyses.section import OVER_TIME, Graph, Layer, Listing, Part, Section, TaxonList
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
MOST_WORDS = 2_500


def layer(name, pairs, **options):
    edges = pd.DataFrame([(IDS[a], IDS[b]) for a, b in pairs], columns=["taxon_a", "taxon_b"])
    values = np.linspace(0.6, 0.1, len(edges)) * np.where(np.arange(len(edges)) == 2, -1, 1)
    edges = edges.assign(value=values, ci_low=values - 0.1, ci_high=values + 0.1, q=0.01)
    return Layer(name, edges, "A note.", **options)


def report(folder, figures=("chain",), rows=30):
    """Taxa 0 to 399 form a chain. Those up to 499 have no edge, and the filters drop the last."""
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 50, (20, 501)) * (np.arange(501) < 500)
    lineages = ["", *(f"k__Bacteria;p__Phylum{n % 3};g__Genus{n}x" for n in range(1, 501))]
    samples = [f"tube{number}" for number in range(20)]
    counts[:10, 450] = 0
    metadata = {"diet": np.repeat(["lean", "<b>rich"], 10), "week": np.tile([0, 1, 2, 4, 8], 4)}
    metadata["mouse"] = np.repeat([f"Mickey{number}" for number in range(4)], 5)
    table = Table.from_matrix(counts, samples, IDS, lineages)
    table = table.with_metadata(pd.DataFrame(metadata, samples))
    table, ledger = apply_filters(table, [{"prevalence": 0.1}])
    places = np.arange(400)
    nodes = pd.DataFrame({"id": IDS[:400], "x": places % 20, "y": -(places // 20)})
    nodes = nodes.assign(module=places // 100 + 1, hub=places == 1)
    layers = [
        layer("All samples", pairwise(places), tested=IDS[:460]),
        layer("Lagged", [(1, 7)], directed=True),
    ]
    tests = pd.DataFrame({"Taxon": [table.display(taxon) for taxon in IDS[:6]], "p": P_VALUES})
    long = pd.DataFrame(rng.normal(size=(rows, 8))).assign(Row=np.arange(rows))
    listings = [
        Listing(
            "Tests",
            tests.assign(Text=["12%", "9%", "100%"] * 2),
            floors={"p": [0, 0, 0.005, 0, 0, 0]},
            opened=True,
        ),
        *(Listing(f"Long {number}", long) for number in range(8)),
        Listing("Members", pd.DataFrame({"id": samples}), "members.tsv", names_samples=True),
    ]
    section = Section(
        "Associations",
        finding="They form a chain. It is long.",
        limit="Weak ones are missed.",
        graph=Graph(nodes, layers),
        listings=listings,
        parts=[
            Part("Groups", "They are alike.", folded=True),
            Part("Next visit", "One predicts another. It is otu1.", question=OVER_TIME),
        ],
        facts={"otu450": ["It is odd.", TaxonList("It meets 34 taxa", IDS[1:35])]},
        methods=f"As before ({HOLMES.cited}).",
        references=[HOLMES],
    )
    captions = dict.fromkeys(figures, "A picture.")
    dataset = Dataset.of(table, group="diet", time="week", subject="mouse")
    chapters = [
        Chapter("network", "What goes together?", section, captions, folder / "figures"),
        Chapter("data", "", data_section(dataset, ledger, {})),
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
    write_figure(results, "second", 20)
    page = render_report(report(results, ["chain", "second"]))
    (elsewhere / "report.html").write_text(page, "utf-8")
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


def opened(page, caption):
    listing = page.locator(".listing", has_text=caption)
    listing.evaluate("fold => unfold(fold)")
    return listing


def visit(page, folder, changed):
    (folder / "other.html").write_text(render_report(changed), "utf-8")
    page.goto((folder / "other.html").as_uri())


def with_graph(whole, **changes):
    network, *data = whole.chapters
    section = replace(network.section, graph=replace(network.section.graph, **changes))
    return replace(whole, chapters=[replace(network, section=section), *data])


def is_in_sight(locator):
    """Whether its middle is on the screen, with nothing lying over it."""
    return locator.evaluate(
        """element => {
            const { x, y, width, height } = element.getBoundingClientRect();
            const top = document.elementFromPoint(x + width / 2, y + height / 2);
            return element.contains(top) || element.ownerSVGElement?.contains(top);
        }"""
    )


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
        OVER_TIME,
        "How far can I trust it?",
    ]
    assert "500 of 501 taxa" in page.inner_text(".understood")
    assert not re.search("tube|Mickey", page.content())
    assert page.locator("main b").count() == 0
    page.locator(".findings").get_by_role("link", name="Groups").click()
    page.locator("#network .part .lead").wait_for()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("genus450x", ["of a sample on average", "Phylum0", "All samples: no partner was found"]),
        ("genus450x", ["none in 10 samples", "found in 10 of 10", "Lagged: no line is drawn"]),
        ("genus470x", ["All samples: not tested"]),
        ("genus2x", ["All samples: 2 partners goes with Genus1x", "moves against Genus3x"]),
        ("OTU500", ["dropped before the analysis"]),
        ("odd", [ODD]),
    ],
)
def test_any_taxon_can_be_looked_up(page, words, expected):
    look_up(page, words)
    said = " ".join(page.inner_text("dialog").split())
    assert [each for each in expected if each not in said] == []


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
    assert "is higher after more" in page.inner_text(".explorer aside")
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


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_on_a_phone_a_tapped_node_and_its_card_are_in_sight(page):
    page.locator(".stage > svg").evaluate("svg => svg.scrollIntoView({ block: 'end' })")
    node = page.get_by_role("button", name="Genus390x (otu390)")
    node.tap()
    assert page.inner_text(".explorer aside h3") == "Genus390x (otu390)"
    assert is_in_sight(page.locator(".explorer aside h3"))
    assert is_in_sight(node)


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_on_a_phone_figures_enlarge_and_the_taxon_column_stays(page):
    image = page.locator("figure img").first
    image.tap()
    assert image.bounding_box()["width"] > 2 * 375
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.set_viewport_size({"width": 320, "height": 568})
    listing = opened(page, "The taxa that were kept")
    assert listing.locator(".wide").evaluate("e => (e.scrollLeft = 999, e.scrollLeft)") > 50
    assert 0 <= listing.locator("td .taxon").first.bounding_box()["x"] < 40


@pytest.mark.parametrize("page", [DESKTOP, PHONE], indirect=True)
def test_typing_a_name_does_not_scroll(page):
    page.evaluate("scrollTo(0, 900)")
    box = page.get_by_label("Find a taxon").bounding_box()
    page.mouse.click(box["x"] + 20, box["y"] + 10)
    page.keyboard.type("genus1")
    page.keyboard.press("ArrowUp")
    assert is_in_sight(page.locator("#finder [aria-selected=true]"))
    assert page.evaluate("scrollY") == 900


def test_a_download_follows_the_search_and_the_order(page):
    listing = opened(page, "The taxa that were kept")
    listing.get_by_role("searchbox").fill("genus49")
    listing.get_by_role("button", name="Taxon").click()
    link = listing.get_by_role("link", name="Download 11 rows")
    rows = pd.read_csv(io.BytesIO(download(page, link)), sep="\t")
    assert rows["Taxon"].tolist() == [f"Genus{n}x (otu{n})" for n in [49, *range(490, 500)]]


def test_paper_has_what_folds_hold_and_says_where_a_table_is_cut(page, tmp_path):
    visit(page, tmp_path, report(tmp_path, [], rows=501))
    page.evaluate(
        """addEventListener("beforeprint", () => window.printed = {
            closed: document.querySelectorAll("details:not([open])").length,
            rows: [...document.querySelectorAll(".listing tbody")].map((body) => body.rows.length),
            cuts: [...document.querySelectorAll(".cut:not([hidden])")].map((cut) => cut.innerText),
        })"""
    )
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    printed = page.evaluate("printed")
    assert printed["closed"] == 0
    assert printed["rows"] == [6, *[500] * 8, 3, 500, 1]
    assert [each.strip() for each in printed["cuts"]] == ["Only 500 of 501 rows are here."] * 8
    page.emulate_media(media="print")
    assert page.locator(".cut:visible").count() == 8
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details[open]").count() == 1


def test_back_undoes_each_choice_in_the_explorer(page):
    title = page.locator(".explorer aside h3")
    look_up(page, "genus7x", "Show in the network")
    page.locator(".explorer aside").get_by_role("button", name="Genus8x").click()
    page.get_by_role("button", name="Zoom in").click()
    look_up(page, "genus9x")
    page.get_by_role("button", name="Show in the network").click()
    assert title.inner_text() == "Genus9x (otu9)"
    page.go_back()
    page.locator("dialog").wait_for()
    page.go_back()
    for expected in ("Genus8x", "Genus7x", "All samples"):
        title.filter(has_text=expected).wait_for(timeout=3000)
        page.go_back()


def test_arrow_keys_keep_the_focus_on_the_screen(page):
    page.set_viewport_size({"width": 1366, "height": 500})
    page.get_by_label("Show in the network").evaluate("e => e.scrollIntoView({ block: 'end' })")
    page.get_by_label("Show in the network").focus()
    for key in ["Tab", *["ArrowDown"] * 19, "+", "+", *["ArrowUp"] * 19]:
        page.keyboard.press(key)
        assert is_in_sight(page.locator(".nodes :focus")), key


def test_partners_are_counted_before_any_cut_and_in_their_own_network(page):
    card = page.locator(".explorer aside")
    assert "a hub" in card.inner_text()
    page.locator("[name=layer]").select_option("1")
    assert "a hub" not in card.inner_text()
    page.locator("[name=layer]").select_option("0")
    page.get_by_label("At least").fill("0.5")
    look_up(page, "genus300x", "Show in the network")
    assert "All samples: 2 partners, none shown here" in card.inner_text()


def test_a_card_draws_the_course_in_time_and_opens_its_lists(page):
    look_up(page, "genus450x")
    points = page.locator("dialog .course title").all_text_contents()
    assert len(points) == 10
    assert {"lean, 0: none", "lean, 8: none"} <= set(points)
    page.get_by_text("It meets 34 taxa").click()
    page.locator("dialog").get_by_role("button", name="Genus34x").click()
    assert page.inner_text("dialog h3") == "Genus34x (otu34)"
    shares = page.evaluate("[0, 1.3e-8, 0.00123, 0.997, 1].map(percent)")
    assert shares == ["none", "under 0.001%", "0.12%", "over 99%", "100%"]


def test_a_finding_is_said_in_full_once_and_the_rest_is_folded(page):
    said = page.inner_text("main")
    assert (said.count("They form a chain."), said.count("It is long.")) == (2, 1)
    assert page.locator("figure img:visible").count() == 1
    assert page.locator("main table:visible").count() == 1
    assert "Drag sideways" not in said


def test_time_is_a_question_of_its_own(page):
    assert "It is otu1." in page.locator(".findings dd").nth(1).inner_text()
    assert "Next visit" not in page.inner_text("#network")
    page.locator(".bar").get_by_role("link", name=OVER_TIME).click()
    assert is_in_sight(page.get_by_role("heading", name=OVER_TIME))
    assert "One predicts another." in page.inner_text("section:target")


def test_an_empty_network_has_no_explorer(page, tmp_path):
    visit(page, tmp_path, with_graph(report(tmp_path, []), layers=[layer("All samples", [])]))
    assert page.locator("#network .lead").first.is_visible()
    assert page.locator(".explorer").count() == 0


def test_with_two_tables_a_shape_is_a_table(page, tmp_path):
    whole = report(tmp_path, [])
    network, data = whole.chapters
    parts = {"bacteria": IDS[:200], "fungi": IDS[200:]}
    taxa = data.section.taxa
    tables = [
        Chapter("data", "", Section("Data", taxa=taxa[taxa["id"].isin(ids)]), table=name)
        for name, ids in parts.items()
    ]
    nodes = network.section.graph.nodes.assign(module=np.arange(400) % 10 + 1)
    visit(page, tmp_path, with_graph(replace(whole, chapters=[network, *tables]), nodes=nodes))
    shapes = page.locator(".nodes path").evaluate_all("all => all.map(e => e.getAttribute('d'))")
    circle, square = page.evaluate("SHAPES.slice(0, 2)")
    assert shapes == [circle] * 200 + [square] * 200
    assert (
        page.locator(".legend span", has_text="fungi").locator("path").get_attribute("d") == square
    )


def test_few_words_are_in_sight_before_a_fold_is_opened(browser, finished):
    page = browser.new_page(**DESKTOP)
    page.goto((finished / "results/gut/report.html").as_uri())
    page.locator("#methods").evaluate("methods => methods.remove()")
    words = len(page.inner_text("main").split())
    page.close()
    assert 500 < words <= MOST_WORDS


@pytest.fixture
def firefox(address, tmp_path):
    """Sends a command of WebDriver BiDi to a tab with the page. Playwright needs its own build."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None and not os.getenv("CI"):
        pytest.skip("firefox is not installed")
    offline = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
    (tmp_path / "user.js").write_text(offline)
    words = [program, "--headless", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            server = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
            with connect(f"{server}/session", max_size=None, proxy=None) as socket:

                def send(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    reply = json.loads(socket.recv(120))
                    assert reply["type"] == "success", reply
                    return reply["result"]

                send("session.new", capabilities={})
                tab = send("browsingContext.create", type="tab")["context"]
                send("browsingContext.navigate", context=tab, url=address, wait="complete")
                yield lambda method, **params: send(
                    method, context=tab, target={"context": tab}, **params
                )
        finally:
            process.terminate()


def test_the_page_works_in_firefox(firefox):
    def run(script):
        done = firefox("script.evaluate", expression=script, awaitPromise=True)
        assert done["type"] == "success", done
        return done["result"].get("value")

    def press(keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        firefox("input.performActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def text(selector):
        return run(f"document.querySelector('{selector}').innerText")

    tab, enter, down = "\ue004", "\ue007", "\ue015"
    back = "new Promise((done) => { onpopstate = () => done(); history.back(); })"
    run("scrollTo(0, 600); document.querySelector('#finder input').focus({ preventScroll: true })")
    press("genus450x")
    assert run("scrollY") == 600
    press(enter)
    assert "Mean share by week" in text("dialog")
    run(back)
    assert not run("dialog.open")

    run("document.querySelector('.explorer .finder input').focus()")
    press(tab + down * 19 + enter)
    assert text(".explorer aside h3") == "Genus381x (otu381)"
    assert 40 < run("document.activeElement.getBoundingClientRect().top") < run("innerHeight")
    run(back)
    assert text(".explorer aside h3") == "All samples"

    rows = "document.querySelectorAll('#data tbody tr').length"
    run(f"addEventListener('beforeprint', () => window.printed = {rows})")
    assert base64.b64decode(firefox("browsingContext.print")["data"]).startswith(b"%PDF")
    assert (run("printed"), run(rows)) == (504, 14)
