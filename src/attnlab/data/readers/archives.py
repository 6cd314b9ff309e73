"""A zip or tar archive -> a folder to read from. Nothing is unpacked under its own name, so no name can do harm."""

import io
import posixpath
import re
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from pathlib import Path

from attnlab.data.readers.files import DAMAGE, File, suffix
from attnlab.errors import UserError

MOST_NESTED = 10  # an archive can contain itself
ARCHIVE_IN_PATH = re.compile(r"\.(?:zip|tar|tgz|tbz2|txz)(?:\.\w+)?/", re.IGNORECASE)


def is_archive(file: File) -> bool:
    return suffix(file) in (".zip", ".tar", ".tgz", ".tbz2", ".txz") and file.is_file()


def open_archive(file: File) -> zipfile.Path:
    if not isinstance(file, Path) and len(ARCHIVE_IN_PATH.findall(str(file))) > MOST_NESTED:
        raise UserError(f"{file} is inside more than {MOST_NESTED} other archives. Unpack it, and give its folder.")
    try:
        if suffix(file) != ".zip":
            archive = _as_zip(file)
        else:
            archive = zipfile.ZipFile(file if isinstance(file, Path) else io.BytesIO(file.read_bytes()))
    except (tarfile.TarError, *DAMAGE) as error:
        raise UserError(f"{file} is an incomplete or damaged archive ({error}). Copy or download it again.") from error
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise UserError(f"{file} needs a password. Unpack it, and give its folder as data.path.")
    if any(member.compress_type not in (0, 8, 12, 14) for member in archive.infolist()):
        raise UserError(f"{file} is compressed in a way that Python cannot read. Unpack it, and give its folder.")
    archive.filename = str(file)  # for messages
    return zipfile.Path(archive)


def _as_zip(file: File) -> zipfile.ZipFile:
    """A compressed tar archive can be read quickly only from start to end, so its files are copied once."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the archive)
    with file.open("rb") as stream, tarfile.open(fileobj=stream) as tar, zipfile.ZipFile(copy, "w") as packed:
        for member in tar:
            content = tar.extractfile(member) if member.isfile() else None
            if content:
                with packed.open(posixpath.normpath(f"/{member.name}").lstrip("/"), "w", force_zip64=True) as target:
                    shutil.copyfileobj(content, target)
    archive = zipfile.ZipFile(copy)
    weakref.finalize(archive, copy.close)
    return archive
