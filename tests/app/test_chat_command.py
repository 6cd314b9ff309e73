import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from attnlab.cli import chat, run

SCRIPT = Path(__file__).parents[2] / "scripts" / "chat.py"
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
BROWSER_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--remote-debugging-port=0", "--window-size=1280,900"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


def test_help_imports_neither_torch_nor_streamlit():
    result = subprocess.run([sys.executable, "-X", "importtime", SCRIPT, "--help"], capture_output=True, text=True)
    assert "[RUN]" in result.stdout
    assert "torch" not in result.stderr and "streamlit" not in result.stderr


def test_without_streamlit_it_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setattr(chat, "find_spec", lambda name: None)
    assert run("chat", []) == 1
    assert 'pip install ".[chat]"' in capsys.readouterr().err


@pytest.mark.parametrize("argument", ["no-such-run", "--port=70000", "--device=abacus"])
def test_bad_arguments_are_named_before_a_server_starts(argument, capsys):
    pytest.importorskip("streamlit", reason="needs the chat extra")
    assert run("chat", [argument]) == 1
    assert argument.split("=")[-1] in capsys.readouterr().err


@contextmanager
def started(*command, **options):
    with psutil.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            for each in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def eventually(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on PATH")
def test_in_a_browser_it_answers_in_plain_text_and_stays_on_this_computer(runs, outputs, tmp_path):
    pytest.importorskip("streamlit", reason="needs the chat extra")
    connect = pytest.importorskip("websockets.sync.client", reason="comes with recent Streamlit").connect
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, text, classifier = f"http://127.0.0.1:{port}/", "**is** <i>7</i> odd?", runs["classifier"]
    arguments = [classifier.id, f"--port={port}", f"--output-dir={outputs}"]
    with (
        started(sys.executable, SCRIPT, *arguments, cwd=tmp_path) as server,
        started(BROWSER, *BROWSER_FLAGS, f"--user-data-dir={tmp_path}", "about:blank"),
    ):
        listening = eventually(
            lambda: [
                tuple(each.laddr)
                for process in (server, *server.children())
                for each in process.net_connections()
                if each.status == psutil.CONN_LISTEN and each.laddr.port == port
            ]
        )
        assert listening == [("127.0.0.1", port)]
        port_file = tmp_path / "DevToolsActivePort"
        debugger = eventually(lambda: port_file.exists() and port_file.read_text(encoding="utf-8").split())
        with connect("ws://127.0.0.1:{}{}".format(*debugger), proxy=None) as browser:

            def call(method, session=None, **params):
                message = {"id": 1, "method": method, "params": params} | ({"sessionId": session} if session else {})
                browser.send(json.dumps(message))
                return next(reply for reply in map(json.loads, browser) if "id" in reply).get("result", {})

            def evaluate(script):
                return (
                    call("Runtime.evaluate", tab, expression=script, returnByValue=True).get("result", {}).get("value")
                )

            tab = call("Target.attachToTarget", flatten=True, **call("Target.createTarget", url=address))["sessionId"]
            eventually(lambda: evaluate("document.querySelector('textarea').focus() ?? true"))
            call("Input.insertText", tab, text=text)
            call("Input.dispatchKeyEvent", tab, type="keyDown", key="Enter", windowsVirtualKeyCode=13)
            eventually(lambda: classifier.predict(text) in evaluate("document.body.innerText"))
            assert text in evaluate("document.body.innerText")
            fetched = evaluate("performance.getEntriesByType('resource').map(each => each.name)")
            assert fetched and all(url.startswith(address) for url in fetched)
