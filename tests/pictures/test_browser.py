"""The SVG and the HTML page in Chromium."""

import json
import shutil

import numpy as np
import pytest
from picture_cases import MARKUP, NAMES, count_overlaps, load_tree

import fasttree as ft

# For each panel, its frame and its texts, as the browser lays them out. Playwright is slow to pass lists.
MEASURE = """selector => JSON.stringify([...document.querySelectorAll(selector)].map(panel =>
    [panel.querySelector("rect"), ...panel.querySelectorAll("text")].filter(Boolean).map(part => {
        const box = part.getBoundingClientRect();
        return [box.left, box.top, box.right, box.bottom];
    })))"""
# Parsed as strictly as a file would be, but without the wait for a new page.
OPEN_SVG = """text => {
    const picture = new DOMParser().parseFromString(text, "image/svg+xml");
    if (picture.querySelector("parsererror")) throw new Error("not XML");
    const root = picture.documentElement;
    document.documentElement.replaceWith(root);
    return [root.width.baseVal.value, root.height.baseVal.value];
}"""
# A text's box includes the space that its font leaves between lines.
LEADING = np.array([0, 2, 0, -2])


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed: run ci/run.py system-packages")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Afterwards, the pages must have had no error and asked for no other file."""
    errors, requests, opened = [], [], []
    listeners = {"pageerror": lambda error: errors.append(error), "request": lambda r: requests.append(r.url)}

    def show(text, suffix=".html"):
        path = tmp_path / f"{len(opened)}{suffix}"
        path.write_text(text, "utf-8")
        opened.append(path.as_uri())
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not errors
    assert set(requests) <= set(opened)


def check_panels(panels):
    assert count_overlaps([panel[0] for panel in panels]) == 0
    for frame, *texts in panels:
        texts = np.array(texts) + LEADING
        assert (texts[:, :2] >= frame[:2]).all() and (texts[:, 2:] <= frame[2:]).all()
        assert count_overlaps(texts) == 0


def count_shown(page):
    return int(page.inner_text("#count").split()[0].replace(",", ""))


def focused(page):
    return int(page.evaluate("document.activeElement.dataset.index"))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.usefixtures("show")
def test_nothing_overlaps_in_the_svg(tab, name):
    size = tab.evaluate(
        OPEN_SVG, ft.export_svg(load_tree(name), rotate=bool(NAMES.index(name) % 2), title=name)
    )
    # The reader's fonts are not known, so also in a wide one.
    for font in ("", "DejaVu Sans"):
        tab.evaluate("font => document.documentElement.style.fontFamily = font", font)
        heading, *panels = json.loads(tab.evaluate(MEASURE, "g"))
        check_panels(panels)
        boxes = np.array([*np.add(heading[1:], LEADING), *(panel[0] for panel in panels)])
        assert count_overlaps(boxes) == 0
        assert (boxes >= 0).all() and (boxes[:, 2:] <= size).all()


@pytest.mark.parametrize("name", ["cart", "long", "scripts", "outputs", "wide", "leaf", "c45_gaps"])
def test_nothing_overlaps_in_the_page(show, name):
    model = load_tree(name)
    page = show(ft.export_html(model))
    page.click("#unfold")
    assert count_shown(page) == model.tree_.node_count
    check_panels(json.loads(page.evaluate(MEASURE, ".node svg")))


@pytest.mark.parametrize(("export", "suffix"), [(ft.export_svg, ".svg"), (ft.export_html, ".html")])
def test_markup_in_names_stays_text(show, export, suffix):
    model = ft.ID3Classifier().fit([[name] for name in MARKUP], MARKUP)
    page = show(export(model, title=MARKUP[0], feature_names=[MARKUP[1]]), suffix)
    assert page.evaluate("window.ran") is None
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == (2 if suffix == ".html" else 0)
    words = "".join(page.locator("text").all_text_contents()).replace(" ", "")
    assert all(name.replace(" ", "") in words for name in MARKUP)


def test_folding_with_the_mouse(show):
    model = ft.DecisionTreeRegressor().fit(np.arange(8.0)[:, None], np.arange(8))
    page = show(ft.export_html(model))
    assert page.locator(".node").count() == 15
    card = page.locator('[data-index="1"] .card')
    before = card.bounding_box()
    card.click()
    assert (page.locator(".node").count(), card.bounding_box()) == (9, before)
    assert page.get_attribute('[data-index="1"]', "aria-expanded") == "false"
    card.click()
    assert count_shown(page) == 15
    page.click("#fold")
    assert count_shown(page) == 1
    page.click("#deeper")
    assert count_shown(page) == 3
    card.click(modifiers=["Shift"])
    assert count_shown(page) == 9


def test_folding_with_the_keyboard(show):
    page = show(ft.export_html(ft.DecisionTreeRegressor().fit(np.arange(8.0)[:, None], np.arange(8))))
    page.focus("#unfold")
    for key, node, n_shown in [
        ("Tab", 0, 15),
        ("ArrowRight", 1, 15),
        ("ArrowLeft", 1, 9),
        ("ArrowDown", 8, 9),
        ("Enter", 8, 3),
        ("ArrowUp", 1, 3),
        ("ArrowRight", 1, 9),
        ("End", 8, 9),
        ("ArrowLeft", 0, 9),
        ("*", 0, 15),
        ("Space", 0, 1),
    ]:
        page.keyboard.press(key)
        assert (focused(page), count_shown(page)) == (node, n_shown), key


def fit_large():
    rng = np.random.default_rng(0)
    return ft.DecisionTreeRegressor().fit(rng.random((5001, 4)), rng.random(5001))


@pytest.mark.parametrize("fit", [fit_large, lambda: load_tree("chain")], ids=["10,001 nodes", "depth 2,399"])
def test_a_large_page_holds_every_node_and_draws_only_those_in_view(show, fit):
    model = fit()
    page = show(text := ft.export_html(model))
    assert len(text) < 400 * model.tree_.node_count
    assert count_shown(page) <= 20
    page.focus('[data-index="0"]')
    page.keyboard.press("*")
    page.keyboard.press("End")
    assert count_shown(page) == model.tree_.node_count == focused(page) + 1
    box = page.locator(":focus .card").bounding_box()
    assert 0 <= box["x"] <= 1400 - box["width"] and 0 <= box["y"] <= 900 - box["height"]
    page.wait_for_selector(f'[data-index="{model.tree_.parent[-1]}"]')
    assert page.locator(".node").count() < 200
