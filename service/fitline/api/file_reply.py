"""A stored file as a reply."""

import os
from collections.abc import Mapping
from typing import BinaryIO

from fastapi.responses import FileResponse
from starlette.types import Receive, Scope, Send


class OpenFileResponse(FileResponse):
    """Sends an open file, and closes it. It arrives whole even if it is deleted meanwhile."""

    def __init__(self, file: BinaryIO, headers: Mapping[str, str], media_type: str) -> None:
        self._file, descriptor = file, file.fileno()
        status = os.fstat(descriptor)
        super().__init__(f"/dev/fd/{descriptor}", 200, headers, media_type, stat_result=status)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)
