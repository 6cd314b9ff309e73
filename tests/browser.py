"""Headless Chromium for the tests of the two pages. They skip without it."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

PROGRAM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]
SCREENS = {"laptop": {"width": 1280, "height": 800}, "phone": {"width": 375, "height": 700}}
PATIENCE = 180_000  # milliseconds; tests wait for conditions, so only a failing one waits this long

if PROGRAM is None:
    pytest.skip("needs Chromium or Chrome on PATH", allow_module_level=True)
playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright, from requirements-dev.txt")
BrowserTimeout = playwright.TimeoutError
expect = playwright.expect
expect.set_options(timeout=PATIENCE)


@contextmanager
def chromium():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=PROGRAM, args=FLAGS, timeout=PATIENCE)
        yield browser
        browser.close()


@contextmanager
def tab(browser, address, screen):
    """Fails if the page has an error in a script, or asks for anything that is not under its own address."""
    context = browser.new_context(viewport=SCREENS[screen])
    context.set_default_timeout(PATIENCE)
    page, errors, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    yield page
    context.close()
    assert not errors
    assert [url for url in requests if not url.startswith((address, "data:"))] == []


def is_within_the_width(locator):
    box = locator.bounding_box()
    return box["x"] >= 0 and box["x"] + box["width"] <= locator.page.viewport_size["width"] + 1


def look(page, name, background="body"):
    """The page fits the width and follows the theme. To see it, name a folder in ATTNLAB_SCREENSHOTS."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for theme, colour in (("dark", r"rgb\(\d?\d,"), ("light", r"rgb\(2\d\d,")):
        page.emulate_media(color_scheme=theme)
        expect(page.locator(background)).to_have_css("background-color", re.compile(colour))
        if folder := os.environ.get("ATTNLAB_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{theme}-{page.viewport_size['width']}.png")
