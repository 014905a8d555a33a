"""How large an input may be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 2**30
    """Of a file as it is sent, and again of what it unpacks to."""
    columns: int = 10_000
    cell_length: int = 100_000
    """In characters."""
    json_nesting: int = 16
