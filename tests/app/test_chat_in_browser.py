import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import attnlab
from browser import BrowserTimeout, chromium, expect, is_within_the_width, look, tab
from tiny import record

pytest.importorskip("streamlit", reason="needs the chat extra")
pytestmark = pytest.mark.slow
SCRIPT = Path(__file__).parents[2] / "scripts" / "chat.py"
TEXT = "**is** <i>7</i> 猫?"
# A user's task that returns plain texts, and stays busy for as long as the test wants.
PLUGIN = """
import time
from pathlib import Path

import attnlab
from attnlab.tasks.translation import Translation

@attnlab.register("task", "patient")
class Patient(Translation):
    stream = attnlab.Task.stream

    def predict(self, model, texts, decode, seed=0):
        while texts == ["wait"] and not Path(__file__).with_name("go").exists():
            Path(__file__).with_name("busy").touch()
            time.sleep(0.1)
        return ["at last"] * len(texts)
"""


def eventually(look):
    deadline = time.monotonic() + 300
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


@pytest.fixture(scope="module")
def chat(runs, outputs, tmp_path_factory):
    """A server, which starts with a run from outside its outputs folder, and a browser."""
    folder = tmp_path_factory.mktemp("chat")
    (plugin := folder / "patient.py").write_text(PLUGIN, encoding="utf-8")
    shared = [each for each in record(runs["sin"].folder)["overrides"] if not each.startswith(("task=", "output_dir="))]
    patient = attnlab.train([*shared, "task=patient", f"plugins={plugin}", f"output_dir={folder}"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, SCRIPT, patient.folder, f"--port={port}", f"--output-dir={outputs}", "--plugins", plugin]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, cwd=folder) as server, chromium() as browser:

        def listening():
            connections = [each for process in (server, *server.children()) for each in process.net_connections()]
            return [tuple(each.laddr) for each in connections if each.status == "LISTEN" and each.laddr.port == port]

        try:
            assert eventually(listening) == [("127.0.0.1", port)]
            yield SimpleNamespace(browser=browser, address=f"http://127.0.0.1:{port}/", folder=folder)
        finally:
            for each in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def choose(page, picker, label):
    expect(page.get_by_test_id("stChatInputTextArea")).to_be_visible()
    box = page.get_by_test_id("stSelectbox").filter(has=page.get_by_text(picker, exact=True))

    def is_chosen():
        """Scrolling to the box can close its list again."""
        with suppress(BrowserTimeout):
            box.locator("input").blur()
            box.locator("input").click()
            page.get_by_role("option", name=label).click(timeout=3000)
            return True

    eventually(is_chosen)
    expect(page.get_by_test_id("stExpander").filter(has_text=label)).to_be_attached()


def say(page, text):
    page.get_by_test_id("stChatInputTextArea").fill(text)
    page.get_by_test_id("stChatInputSubmitButton").click()


def compare_two_runs(page, runs):
    choose(page, "Run", "translation on pairs: pe=none")
    choose(page, "Compare with", "classification on pairs")
    say(page, TEXT)
    expect(page.get_by_text("Send the last input again")).to_be_visible()
    asked, left, right = page.get_by_test_id("stChatMessage").all()
    expect(asked).to_contain_text(TEXT)
    expect(left).to_contain_text("translation on pairs")
    for label, probability in runs["classifier"].probabilities([TEXT])[0].items():
        row = right.get_by_role("row").filter(has_text=label)
        expect(row).to_contain_text(f"{probability:.3f}")
        assert is_within_the_width(row)
    assert (left.bounding_box()["y"] == right.bounding_box()["y"]) == (page.viewport_size["width"] > 1000)
    look(page, "chat", ".stApp")

    page.get_by_text("Show the attention for the last input").click()
    expect(page.locator(".attention")).to_have_count(2)
    heat_map = page.locator(".attention").first
    assert heat_map.locator("tbody th").first.bounding_box()["height"] >= 16 and is_within_the_width(heat_map)
    assert heat_map.locator("td").first.evaluate("cell => getComputedStyle(cell).backgroundColor").count("70, 140")
    heat_map.scroll_into_view_if_needed()
    look(page, "chat-attention", ".stApp")


def test_on_a_phone_two_runs_answer_in_plain_text(chat, runs):
    with tab(chat.browser, chat.address, "phone") as page:
        compare_two_runs(page, runs)
        page.get_by_text("Show the attention for the last input").click()
        choose(page, "Run", "qa on pairs")
        say(page, "is 8 odd?")
        expect(page.get_by_test_id("stChatMessage")).to_have_count(6)
        expect(page.get_by_test_id("stChatMessage").last).to_be_in_viewport(ratio=0.5)
        look(page, "chat-changed", ".stApp")


def test_on_a_laptop_two_runs_answer_while_another_tab_is_busy(chat, runs):
    with tab(chat.browser, chat.address, "laptop") as busy, tab(chat.browser, chat.address, "laptop") as page:
        say(busy, "wait")
        eventually((chat.folder / "busy").exists)
        compare_two_runs(page, runs)
        expect(busy.get_by_text("at last")).to_have_count(0)
        (chat.folder / "go").touch()
        expect(busy.get_by_text("at last")).to_be_visible()

        moved = (chat.folder / "runs").rename(chat.folder / "moved")
        busy.get_by_text("Send the last input again").click()
        expect(busy.get_by_test_id("stChatMessage").last).to_contain_text("was removed")
        moved.rename(chat.folder / "runs")
