import json
import re
import shutil
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from attnlab.cli import run
from browser import SCREENS, chromium, expect, is_within_the_width, look, tab
from fake_runs import FakeOutputs

pytestmark = pytest.mark.slow
LABEL = "<img src=x onerror=alert(1)> $a^$"
CAUSE = "</script><script>throw 1</script> no memory"
SCORES = {
    "plain": [0.5, 0.51, 0.52],
    "deep": [0.7, 0.71, 0.72],
    LABEL: [0.1, 0.2, 0.3],
    "thin": [0.4, "diverged", {"status": "failed", "edits": {"error": CAUSE, "warnings": ["<b>too hot</b>"]}}],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A sweep with plots, and two more that have one title. The page is moved away from its other files."""
    folder = tmp_path_factory.mktemp("page")
    outputs = FakeOutputs(folder / "outputs", extras=True)
    meanings = {name: {"model.heads": 8, "model.layers": 1, "model.d_ff": 8 + at} for at, name in enumerate(SCORES)}
    sweep = outputs.sweep("lab 一", {"variant": [*SCORES]}, SCORES, meanings=meanings, fixed={"task": "classification"})
    ids = {(cell["labels"]["variant"], cell["seed"]): cell["run"] for cell in json.loads(sweep.read_bytes())["cells"]}
    with (outputs.root / "runs" / ids["deep", 1] / "metrics.jsonl").open("a", encoding="utf-8") as file:
        file.write('{"step": 200, "<gate>": 0.25}\n')
    for steps in (300, 600):
        failed = {"sin": ["failed"], "rope": ["failed" if steps == 600 else "running"]}
        FakeOutputs(outputs.root).sweep(f"pe-{steps}", {"model.pe": [*failed]}, failed, [0], {"train.max_steps": steps})
    assert run("aggregate", [str(outputs.root), f"--out={folder / 'results'}"]) == 0
    with chromium() as browser:
        address = shutil.copy(folder / "results" / "index.html", folder / "alone.html").as_uri()
        yield SimpleNamespace(browser=browser, address=address, ids=ids, folder=folder / "results")


@pytest.fixture(params=SCREENS)
def page(request, results):
    with tab(results.browser, results.address, request.param) as opened:
        yield opened


def open_lab(page):
    if page.locator("#menu").is_visible():
        page.locator("#menu").click()
    page.locator("nav").get_by_role("link", name="variant on grammar").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("variant on grammar")
    return page.locator(".view:visible")


def click_on(point):
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    point.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_it_opens_with_the_answers_and_can_be_searched(page, results):
    answers = page.locator(".answer:visible")
    expect(answers.first).to_contain_text("deep is best on validation")
    expect(page.locator("table:visible")).to_have_count(0)
    titles = answers.locator("h3").all_text_contents()
    assert len(set(titles)) == len(titles) == 5 and "model.pe on grammar (synthetic), max_steps=600" in titles
    look(page, "answers")
    page.get_by_text("Runs without a score (6)").click()
    expect(page.locator("#answers .lost")).to_contain_text(f"thin, seed 2 on grammar, failed: {CAUSE}")

    open_lab(page)
    page.get_by_role("searchbox").press_sequentially("ROPE 600")
    expect(answers.locator("h3").first).to_contain_text("max_steps=600")
    expect(page.locator("#matches")).to_have_text("Comparisons found: 2. Runs found: 1.")
    for words, comparisons, runs in (
        ("model.pe=sin", 5, 14),
        ("pe=rope", 3, 2),
        ("d_ff=1", 0, 0),
        ("unfinished", 2, 1),
    ):
        page.get_by_role("searchbox").fill(words)
        expect(page.locator("#matches")).to_have_text(f"Comparisons found: {comparisons}. Runs found: {runs}.")
    page.get_by_role("searchbox").fill(results.ids["deep", 2])
    page.locator("#matching-runs a").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("deep, seed 2")


def test_verdicts_names_and_whole_plots_are_in_sight(page):
    view = open_lab(page)
    assert all(map(is_within_the_width, view.locator("td.verdict").all()))
    expect(view.locator("td.verdict")).to_have_text(["baseline", "better", "worse", "diverged (1 of 2)"])
    look(page, "comparison")
    for order in ([LABEL, "deep", "plain", "thin"], ["deep", LABEL, "plain", "thin"]):
        view.get_by_role("button", name="difference").click()
        expect(view.locator(".scores .name")).to_have_text(order)
    cells = view.locator(".scores tbody tr > :nth-child(3)")
    cells.evaluate_all("all => all.forEach((cell, at) => cell.textContent = ['22.69', '* 6.80', '–', '1,000'][at])")
    view.get_by_role("button", name="test accuracy").click()
    expect(cells).to_have_text(["* 6.80", "22.69", "1,000", "–"])
    view.locator(".scroll").first.evaluate("table => table.scrollTo(9999, 0)")
    assert all(map(is_within_the_width, view.locator(".scores .name").all()))

    view.get_by_text("Attention maps").click()
    images = view.locator("img").all()
    assert len(images) >= 9 and all(map(is_within_the_width, images))
    figure = view.locator("figure.comparison")
    figure.get_by_role("button", name="Enlarge").scroll_into_view_if_needed()
    look(page, "plots")
    figure.get_by_role("button", name="Enlarge").click()
    enlarged = page.locator("dialog img")
    widths = [figure.locator("img").bounding_box()["width"], enlarged.bounding_box()["width"]]
    assert is_within_the_width(enlarged)
    look(page, "enlarged")
    page.get_by_role("button", name="Larger", exact=True).click()
    assert widths[0] < widths[1] < enlarged.bounding_box()["width"]
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect(page).to_have_title(re.compile("^variant on grammar"))
    figure.get_by_role("button", name="Enlarge").click()
    page.get_by_role("button", name="Close").click()
    page.wait_for_function("history.state === null")
    view.locator("a[rel=next]").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("max_steps=300")


def test_a_row_and_a_dot_lead_to_their_run(page, results):
    open_lab(page).locator(".scores").get_by_role("link", name="deep").click()
    one = page.locator("#run")
    expect(one).to_contain_text(results.ids["deep", 0])
    one.locator(".seeds").get_by_role("link", name="1").click()
    expect(one).to_contain_text(results.ids["deep", 1])
    expect(one.get_by_role("row", name="accuracy")).to_contain_text("0.7100")
    expect(one.get_by_role("row", name="model.d_ff")).to_contain_text("9")
    expect(one.locator("pre")).to_contain_text(re.compile(r"model.d_ff=9 seed=1$"))
    expect(one.locator(".curve").last).to_contain_text("<gate>: 0.25 at step 200")
    one.get_by_role("img", name="training loss").hover(position={"x": 5, "y": 50})
    expect(one.locator(".curve", has_text="training loss")).to_contain_text("at step 10")
    page.evaluate("scrollTo(0, 0)")
    look(page, "run")

    page.go_back()
    page.go_back()
    click_on(page.locator("figure.comparison").get_by_title(f"{LABEL}, seed 2").last)
    if page.locator(".choices").count():
        page.locator(".choices").get_by_text(f"{LABEL}, seed 2").click()
    expect(one).to_contain_text(results.ids[LABEL, 2])
    page.goto(f"{results.address}#run-{results.ids['thin', 2]}")
    page.reload()
    expect(one).to_contain_text(f"failed: {CAUSE}")
    expect(one.get_by_role("listitem")).to_have_text("<b>too hot</b>")


def test_a_shared_run_has_the_name_of_the_table_that_led_to_it(outputs, aggregate, results):
    outputs.sweep("a", {"model.heads": [4, 8]}, {4: [1], 8: [None]}, [0])
    outputs.sweep("b", {"model.pe": ["sin", "rel"]}, {"sin": [1], "rel": [1]}, [0])
    aggregate()
    address = (outputs.root.parent / "results" / "index.html").as_uri()
    with tab(results.browser, address, "laptop") as page:
        expect(page.locator("#answers")).to_contain_text("3 runs: 2 finished, 1 not started.")
        for comparison, name in (("a", "heads=4"), ("b", "pe=sin")):
            page.goto(f"{address}#in-{comparison}")
            page.locator(".scores:visible .name a").first.click()
            expect(page).to_have_title(f"{name}, seed 0 · attnlab results")
        page.goto(f"{address}#in-c")
        expect(page.locator(".view:visible")).to_contain_text("There is no comparison or run at #in-c.")


def test_the_summary_links_to_every_plot_and_names_failed_runs(results):
    summary = (results.folder / "summary.md").read_text(encoding="utf-8")
    linked = [results.folder / unquote(name) for name in re.findall(r"!\[\w+\]\((.+)\)", summary)]
    assert set(linked) == set(results.folder.glob("*/*.png")) and results.ids["thin", 2] in summary
    assert all(path.with_suffix(".pdf").exists() for path in linked)
