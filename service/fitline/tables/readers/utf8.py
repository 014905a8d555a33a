"""From bytes to a file of UTF-8 text, with little of it in memory at once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TextIO

import chardet

from fitline.errors import BadInput, quoted
from fitline.tables.context import ReadContext

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
CHUNK = 2**20


def open_text(path: Path) -> TextIO:
    """A file that `as_utf8` gave. Every kind of line end is read as LF."""
    return path.open(encoding="utf-8-sig")


@contextmanager
def as_utf8(path: Path, context: ReadContext) -> Iterator[Path]:
    """The file, or where Polars could not read that, a copy in UTF-8 with LF and with no NUL."""
    with path.open("rb") as file:
        # The start, and the first block that is not ASCII. No character may be cut in two.
        sample = file.read(CHUNK) + file.readline(CHUNK)
        has_nul, is_ascii = b"\0" in sample, sample.isascii()
        while block := file.read(CHUNK):
            if is_ascii and not (is_ascii := block.isascii()):
                sample += (block := block + file.readline(CHUNK))
            has_nul = has_nul or b"\0" in block
    detect = partial(chardet.detect, include_encodings=ENCODINGS, compat_names=False)
    encoding = context.options.encoding or detect(sample, max_bytes=len(sample) + 1)["encoding"]
    if encoding is None:
        detail = "The file is binary, and not a table. Send CSV, JSON, JSON Lines, .xlsx, .xls,"
        raise BadInput("unknown_format", f"{detail} .ods, Parquet or Arrow.")
    try:
        lines = sample.decode(encoding, "replace").splitlines()
    except (LookupError, ValueError) as error:
        detail = f"{quoted(encoding)} is not a text encoding. Name one such as 'cp1250'."
        raise BadInput("invalid_option", detail) from error
    advice = (
        f"As {encoding} it reads {quoted(next(filterfalse(str.isascii, lines), ''))}. If that is"
        " wrong, save it as UTF-8, or set the option `encoding`, such as encoding=cp1250, cp1251,"
        " cp932 or gbk."
    )
    if encoding == "cp1252" and not context.options.encoding:
        context.warn("encoding_assumed", f"The file is not Unicode. {advice}")
    is_utf8 = encoding in ("ascii", "utf-8", "utf-8-sig")
    context.read_as["encoding"] = "utf-8" if is_utf8 else encoding
    try:
        if is_utf8 and not has_nul and not re.search(rb"\r[^\n]", sample):
            yield path
            return
        with NamedTemporaryFile(prefix="fitline-") as copy, path.open(encoding=encoding) as source:
            while text := source.read(CHUNK):
                copy.write(text.replace("\0", "").encode())
            copy.flush()
            yield Path(copy.name)
    except UnicodeError as error:
        detail = f"The file is not all {encoding}, or holds a broken character. {advice}"
        raise BadInput("wrong_encoding", detail) from error
