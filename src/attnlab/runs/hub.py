"""Published model files from the Hugging Face Hub, or from its cache."""

import logging
from collections.abc import Callable
from pathlib import Path

from attnlab.errors import UserError

log = logging.getLogger("attnlab")
PATIENCE_SECONDS = 10  # for the first answer; left alone, the library retries for minutes


def download_model(name: str, files: tuple[str, ...], check_first: Callable[[Path], object]) -> Path:
    """The folder that holds `files`. The first is checked before the large ones are fetched."""
    import huggingface_hub as hub

    cached = [hub.try_to_load_from_cache(name, file) for file in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(name, files[0]), timeout=PATIENCE_SECONDS)
        check_first(Path(hub.hf_hub_download(name, files[0])))
        log.info(f"Downloading {name}")
        return Path([hub.hf_hub_download(name, file) for file in files][-1]).parent
    except UserError:
        raise
    except Exception as error:  # the library and its HTTP client raise many types
        raise UserError(
            f"{name} is not a run or a folder here, and cannot be downloaded from {hub.constants.ENDPOINT} "
            f"({type(error).__name__}). Check the name, set HF_ENDPOINT to a mirror, or put {', '.join(files)} "
            "in a folder and name that."
        ) from error
