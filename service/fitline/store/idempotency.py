"""Idempotency keys: a request that is sent again finds what it made the first time.

A key is recorded in the transaction that makes the change, so a crash leaves both or neither. That
transaction must be `alone` and look for the key first, so that retries which arrive together make
one change. A key lasts as long as what it made.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from fitline.errors import BadInput
from fitline.store.schema import idempotency_keys


@dataclass(frozen=True)
class Idempotency:
    """A request and its key. With no key, every request is a new one."""

    key: str | None
    operation: str
    request: dict[str, Any]

    def made_earlier(self, connection: Connection) -> str | None:
        """The id of what this request has made already, if it has."""
        query = idempotency_keys.select().filter_by(key=self.key)
        if self.key is None or not (earlier := connection.execute(query).first()):
            return None
        # A field that an upgrade has added since makes no difference while it is empty.
        request = {
            name: value for name, value in self.request.items() if value or name in earlier.request
        }
        if (earlier.operation, earlier.request) != (self.operation, request):
            detail = (
                "This Idempotency-Key was used for another request "
                f"({earlier.operation}, {earlier.made}). Use a new key."
            )
            raise BadInput("idempotency_key_reused", detail)
        return str(earlier.made)

    def record(self, connection: Connection, made: str) -> None:
        if self.key is not None:
            connection.execute(idempotency_keys.insert().values(**vars(self), made=made))


def forget_keys(connection: Connection, made: str) -> None:
    connection.execute(idempotency_keys.delete().filter_by(made=made))
