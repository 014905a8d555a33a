"""An open file as a reply."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from typing import BinaryIO

from fastapi.responses import FileResponse
from starlette.types import Receive, Scope, Send

from fitline.api.spool import Share


class OpenFileResponse(FileResponse):
    """Sends an open file, and closes it. It arrives whole even if it is deleted meanwhile.

    One that was written for this reply alone counts towards the budget, through `share`.
    """

    def __init__(
        self,
        file: BinaryIO,
        headers: Mapping[str, str],
        media_type: str,
        share: Share | None = None,
    ) -> None:
        self._file, self._share, status = file, share, os.fstat(file.fileno())
        super().__init__(f"/dev/fd/{file.fileno()}", 200, headers, media_type, stat_result=status)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file, self._share or nullcontext():
            if self._share:
                self._share.add(os.fstat(self._file.fileno()).st_size)
            await super().__call__(scope, receive, send)
