"""Try trained models in a browser. Only this computer can open the page."""

import argparse
from importlib.resources import files
from importlib.util import find_spec

from attnlab.cli.options import DEVICE_HELP, RUN_HELP, add_output_dir_flag, add_plugins_flag
from attnlab.errors import UserError
from attnlab.messages import IN_CHECKOUT, invocation

STREAMLIT_FLAGS = (
    "--server.address=127.0.0.1",
    "--browser.gatherUsageStats=false",
    "--server.headless=true",  # or Streamlit would first ask for an e-mail address
    "--server.fileWatcherType=none",
    "--client.toolbarMode=minimal",
)


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=invocation("chat"), description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help=f"{RUN_HELP} (default: latest)")
    add("--port", type=int, metavar="N", help="the port of the page (default: the first free port from 8501)")
    add("--device", default="auto", help=DEVICE_HELP)
    add_output_dir_flag(parser)
    add_plugins_flag(parser)
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    if find_spec("streamlit") is None:
        extra = '".[chat]"' if IN_CHECKOUT else "streamlit"
        raise UserError(f"The chat page needs Streamlit. Install it with: python -m pip install {extra}")
    if options.port is not None and not 1024 <= options.port <= 65535:
        raise UserError(f"--port {options.port} is out of range. Choose one from 1024 to 65535.")
    from streamlit.web import cli

    from attnlab.runs.origin import find_run, open_run, own_plugins
    from attnlab.runs.plugins import load_plugins
    from attnlab.training.machine import pick_device

    pick_device(options.device)  # a missing GPU is reported here, not on the page
    for_page = [f"--device={options.device}", f"--output-dir={options.output_dir}"]
    for_page += [f"--plugins={name}" for name in options.plugins]
    plugins = load_plugins(options.plugins)
    if options.run:
        folder = find_run(options.run, options.output_dir)
        own_plugins(folder, plugins)
        for_page.append(str(open_run(folder).folder.resolve()))
    port = [f"--server.port={options.port}"] if options.port else []
    page = files("attnlab.app") / "page.py"
    cli.main(["run", str(page), *STREAMLIT_FLAGS, *port, "--", *for_page], standalone_mode=False)
    return 0
