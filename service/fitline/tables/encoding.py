"""From bytes to a file of UTF-8 text, with little of it in memory at once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import chardet

from fitline.errors import BadInput, quoted
from fitline.tables.reading import Reading

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
CHUNK = 2**20


def open_text(path: Path) -> TextIO:
    """A file that `as_utf8` gave. Every kind of line end is read as LF."""
    return path.open(encoding="utf-8-sig")


@contextmanager
def as_utf8(path: Path, reading: Reading) -> Iterator[Path]:
    """The file, or where Polars could not read that, a copy in UTF-8 with LF and with no NUL."""
    evidence, has_nul = _survey(path)
    encoding = (
        reading.options.encoding
        or chardet.detect(
            evidence, include_encodings=ENCODINGS, compat_names=False, max_bytes=len(evidence) + 1
        )["encoding"]
    )
    if encoding is None:
        raise BadInput(
            "unknown_format",
            "The file is binary, and not a table. Send CSV, JSON, JSON Lines, .xlsx, .xls, .ods,"
            " Parquet or Arrow.",
        )
    is_utf8 = encoding in ("ascii", "utf-8", "utf-8-sig")
    reading.read_as["encoding"] = "utf-8" if is_utf8 else encoding
    try:
        if is_utf8 and not has_nul and not re.search(rb"\r[^\n]", evidence):
            yield path
            return
        with TemporaryDirectory(prefix="fitline-") as folder:
            copy = Path(folder, "text")
            with _open_as(path, encoding) as source, copy.open("wb") as target:
                while text := source.read(CHUNK):
                    target.write(text.replace("\0", "").encode())
            yield copy
    except UnicodeError as error:
        detail = f"The file is not all {quoted(encoding)}, or holds a broken character."
        raise BadInput(
            "wrong_encoding", f"{detail} Save it as UTF-8, or set `encoding`."
        ) from error


def _survey(path: Path) -> tuple[bytes, bool]:
    """The file's start with the first stretch that is not ASCII, and whether it holds a NUL."""
    evidence, has_nul, is_ascii = b"", False, True
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            has_nul = has_nul or b"\0" in chunk
            if is_ascii and not (evidence and chunk.isascii()):
                # To the end of its line, so that no character is cut in two.
                evidence += chunk + file.readline(CHUNK)
                has_nul, is_ascii = has_nul or b"\0" in evidence, evidence.isascii()
    return evidence, has_nul


def _open_as(path: Path, encoding: str) -> TextIO:
    try:
        return path.open(encoding=encoding)
    except (LookupError, ValueError) as error:
        detail = f"{quoted(encoding)} is not a text encoding. Name one such as 'cp1250'."
        raise BadInput("invalid_option", detail) from error
