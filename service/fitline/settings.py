"""What an operator can set, through `FITLINE_*` environment variables."""

import re
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Literal

from pydantic import ByteSize, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FITLINE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Path = Path("fitline-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    scheduler_url: str | None = None
    api_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    max_upload_bytes: ByteSize = ByteSize(2**30)
    max_predict_bytes: ByteSize = ByteSize(64 * 2**20)
    max_rows: int = Field(default=20_000_000, ge=1)
    max_cells: int = Field(default=250_000_000, ge=1)
    max_columns: int = Field(default=10_000, ge=1)
    max_cell_length: int = Field(default=100_000, ge=1)
    max_pending_bytes: ByteSize | None = None
    client_timeout_s: float = Field(default=30, gt=0)
    max_queued_jobs: int = Field(default=1000, ge=1)

    cores: int | None = Field(default=None, ge=1)
    job_memory_bytes: ByteSize | None = None
    lease_s: float = Field(default=10, gt=0)
    model_cache_bytes: ByteSize = ByteSize(2 * 2**30)
    file_cache_bytes: ByteSize = ByteSize(10 * 2**30)

    @field_validator("database_url")
    @classmethod
    def _check_database(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(
            r"(sqlite|postgres|postgresql(\+psycopg)?)://", url.get_secret_value()
        ):
            raise ValueError("give postgresql://user:password@host/database or sqlite:///path")
        return url

    @field_validator("storage_url")
    @classmethod
    def _check_storage(cls, url: str | None) -> str | None:
        if url and url.startswith("s3://"):
            _require("s3fs", extra="s3")
        elif url and "://" in url.removeprefix("file://"):
            raise ValueError("give a folder or s3://bucket/prefix")
        return url

    @field_validator("scheduler_url")
    @classmethod
    def _check_scheduler(cls, url: str | None) -> str | None:
        if url:
            _require("distributed", extra="dask")
        return url


def _require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ValueError(f"this needs fitline installed with its extra '{extra}'")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
