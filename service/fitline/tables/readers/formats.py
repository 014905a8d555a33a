"""Telling a file's format from its content, and handing it to the reader of that format."""

import gzip
import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from fitline.cancellation import checkpoint
from fitline.errors import BadInput, Problem, listed, quoted
from fitline.tables.context import Cells, ReadContext
from fitline.tables.readers import columnar, json_file, workbook
from fitline.tables.readers.csv_file import read_csv
from fitline.tables.readers.utf8 import CHUNK, as_utf8, open_text

SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "xls",
    b"PAR1\x15": "parquet",
    b"ARROW1\0\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
}
WORKBOOK_PARTS = {"xl/workbook.xml": "xlsx", "content.xml": "ods"}
_UNSUPPORTED = "not (yet )?(implemented|support|import)|Arrow datatype|precision|one occurrence"


def read_file(path: Path, context: ReadContext) -> Cells:
    context.limits.check_bytes(path.stat().st_size)
    with path.open("rb") as raw:
        start = raw.read(8)
    kind = next((name for magic, name in SIGNATURES.items() if start.startswith(magic)), None)
    if kind is None:
        with as_utf8(path, context) as text, open_text(text) as file:
            is_json = json_file.START.match(file.read(CHUNK))
            return (json_file.read_json if is_json else read_csv)(text, context)
    try:
        return _read_binary(path, kind, context)
    except (Problem, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # The readers are in Rust, whose panics are not Exceptions.
        reason = str(error).replace(str(path), "the file").strip().partition("\n")[0]
        if re.search(_UNSUPPORTED, reason):
            detail = f"This {kind} file may be valid, but our reader lacks a type or feature of it"
            detail += f" ({quoted(reason)}). Use plain types, or save it as CSV."
            raise BadInput("unsupported_file", detail) from error
        detail = f"The file starts as {kind}, but is damaged, cut short or encrypted"
        raise BadInput("damaged_file", f"{detail} ({quoted(reason)}). Save it again.") from error


def _read_binary(path: Path, kind: str, context: ReadContext) -> Cells:
    size = path.stat().st_size
    if kind == "gzip":
        with gzip.open(path) as packed:
            return _read_packed(packed, kind, context)
    if kind == "zip":
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            context.limits.check_bytes(size)
            names = [name for name in archive.namelist() if not name.endswith("/")]
            kind = next((WORKBOOK_PARTS[name] for name in names if name in WORKBOOK_PARTS), kind)
            if kind == "zip":
                with archive.open(_only_member(names)) as member:
                    return _read_packed(member, kind, context)
    context.read_as["format"] = kind
    if kind in ("parquet", "arrow"):
        return columnar.read_columnar(kind, path, context)
    return workbook.read_workbook(path, size, context)


def _only_member(names: list[str]) -> str:
    files = [name for name in names if not name.startswith("__MACOSX/")]
    if len(files) != 1:
        detail = f"The zip archive holds {listed(files)}, not one table. Send one file."
        raise BadInput("unknown_format", detail)
    return files[0]


def _read_packed(packed: IO[bytes] | gzip.GzipFile, kind: str, context: ReadContext) -> Cells:
    if "compression" in context.read_as:
        raise BadInput("unknown_format", "The file is compressed twice. Unpack it once.")
    context.read_as["compression"] = kind
    with TemporaryDirectory(prefix="fitline-") as folder:
        path = Path(folder, "unpacked")
        with path.open("wb") as file:
            while chunk := packed.read(CHUNK):
                checkpoint()
                context.limits.check_bytes(file.tell() + len(chunk))
                file.write(chunk)
        return read_file(path, context)
