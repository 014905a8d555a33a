"""A request's body as it arrives: inflated, and within its limit."""

import re
import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from fastapi import Request

from fitline.api.problems import UnsupportedEncoding
from fitline.api.spool import Share
from fitline.errors import BadInput, TooLarge, quoted

INFLATED_AT_ONCE = 2**20
# A table's cells are bounded by its file's size, so a short body must not become a vast file.
FREE_INFLATED_BYTES, MAX_INFLATION = 2**26, 30
# This has zlib take either gzip's header or deflate's.
_EITHER_HEADER = 32 + zlib.MAX_WBITS
# Some clients name a character set as the encoding, which does no harm.
_COMPRESSION = re.compile(r"gzip|deflate|compress|zstd|\bbr\b")


@dataclass(frozen=True)
class BodyLimit:
    size: int
    advice: str
    slack: int = 0

    def check(self, size: int) -> None:
        if size > self.size + self.slack:
            detail = f"The body is past the limit of {self.size:,} bytes. {self.advice}"
            raise TooLarge("body_too_large", detail)


async def chunks(request: Request, limit: BodyLimit, share: Share) -> AsyncIterator[bytes]:
    """A body that says that it is past the limit is refused unread."""
    request.scope["has_own_limit"] = True
    share.expected = int(request.headers.get("content-length", 0))
    limit.check(share.expected)
    encoding = request.headers.get("content-encoding", "").lower()
    body = _within(request.stream(), limit)
    if encoding in ("gzip", "x-gzip", "deflate"):
        body = _within(_inflated(body, encoding, share), limit)
    elif _COMPRESSION.search(encoding):
        detail = f"The Content-Encoding {quoted(encoding)} is not supported. Use gzip or deflate."
        raise UnsupportedEncoding("unsupported_encoding", detail)
    async for chunk in body:
        yield chunk


async def _within(body: AsyncIterator[bytes], limit: BodyLimit) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in body:
        size += len(chunk)
        limit.check(size)
        if chunk:
            yield chunk


async def _inflated(
    body: AsyncIterator[bytes], encoding: str, share: Share
) -> AsyncIterator[bytes]:
    inflater, sent, size = zlib.decompressobj(_EITHER_HEADER), 0, 0
    try:
        async for chunk in body:
            sent += len(chunk)
            while chunk:
                if inflater.eof:  # gzip may have one member after another.
                    inflater = zlib.decompressobj(_EITHER_HEADER)
                piece = await share.move(inflater.decompress, chunk, INFLATED_AT_ONCE)
                chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                if (size := size + len(piece)) > FREE_INFLATED_BYTES + MAX_INFLATION * sent:
                    detail = (
                        f"The body inflates to over {MAX_INFLATION} times its size, and past "
                        f"{FREE_INFLATED_BYTES:,} bytes. Send it without Content-Encoding."
                    )
                    raise TooLarge("body_too_large", detail)
                yield piece
    except zlib.error:
        raise _not_whole(encoding) from None
    if sent and not inflater.eof:
        raise _not_whole(encoding)


def _not_whole(encoding: str) -> BadInput:
    detail = f"The body is not whole {encoding} data, as its Content-Encoding says. Send it again."
    return BadInput("invalid_encoding", detail)
