"""A multipart form that holds files."""

from collections.abc import Mapping
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from fitline.errors import BadInput, quoted

FORM_OVERHEAD_BYTES = 2**16


class Form:
    """Writes a body's fields to their `files`, without the copy that Starlette would make."""

    def __init__(self, boundary: bytes, files: Mapping[str, BinaryIO]) -> None:
        self.filenames: dict[str, str | None] = {}
        """By field, for each of the `files` that was sent."""
        self._files = files
        self._header = bytearray()
        self._field = ""
        self._parts: dict[str, bytearray] = {}
        self._other_bytes = 0
        self._has_ended = False
        if not 0 < len(boundary) <= 200:
            raise bad_form("has no usable boundary")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": self._on_header_end,
                "on_part_data": self._on_data,
                "on_part_begin": lambda: setattr(self, "_field", ""),
                "on_end": lambda: setattr(self, "_has_ended", True),
            },
        )

    def feed(self, pieces: list[bytes]) -> None:
        try:
            for piece in pieces:
                self._parser.write(piece)
        except FormParserError as error:
            raise bad_form("is malformed") from error

    def other_fields(self) -> dict[str, str]:
        """Call this once the whole body has been fed."""
        if not self._has_ended:
            raise bad_form("is cut short")
        return {name: _text(each) for name, each in self._parts.items() if name not in self._files}

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._count(end - start)
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        header, self._header = bytes(self._header), bytearray()
        if header.lower().startswith(b"content-disposition"):
            options = parse_options_header(header)[1]
            self._field = _text(options.get(b"name", b""))
            if self._field in self._parts:
                raise bad_form(f"has the field {quoted(self._field)} twice")
            self._parts[self._field] = bytearray()
            if self._field in self._files:
                self.filenames[self._field] = _text(options.get(b"filename", b"")) or None

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._field in self._files:
            self._files[self._field].write(memoryview(data)[start:end])
        else:
            self._count(end - start)
            self._parts.setdefault(self._field, bytearray()).extend(data[start:end])

    def _count(self, size: int) -> None:
        self._other_bytes += size
        if self._other_bytes > FORM_OVERHEAD_BYTES:
            raise bad_form("has long fields other than 'file'")


def _text(raw: bytes | bytearray) -> str:
    return raw.decode(errors="replace").replace("\0", "")


def bad_form(fault: str) -> BadInput:
    detail = f"The multipart body {fault}. Send the table as `curl -F file=@table.csv` does."
    return BadInput("invalid_form", detail)
