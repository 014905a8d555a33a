"""What the database knows of the stored files."""

from functools import cached_property

from sqlalchemy import select

from fitline.store.database import Database
from fitline.store.schema import datasets, jobs, models, state


class Inventory:
    def __init__(self, db: Database) -> None:
        self._db = db

    @cached_property
    def store_id(self) -> str:
        with self._db.read() as connection:
            return str(connection.scalar(select(state.c.store_id)))

    def keys(self, maker: str | None = None) -> set[str]:
        """The files that rows point at: those of one dataset or job, or all."""
        of_datasets, of_models = select(datasets.c.file), select(models.c.files)
        outputs = select(jobs.c.output).where(jobs.c.output.is_not(None))
        if maker:
            of_datasets, outputs = of_datasets.filter_by(id=maker), outputs.filter_by(id=maker)
            of_models = of_models.filter_by(job=maker)
        with self._db.read() as connection:
            # Older models list a pipeline too, which nothing reads, so the sweep may take it.
            by_role = (pair for each in connection.scalars(of_models) for pair in each.items())
            files = [file for role, file in by_role if role != "pipeline"]
            files += [*connection.scalars(of_datasets), *connection.scalars(outputs)]
        return {file["key"] for file in files}

    def is_marked(self) -> bool:
        with self._db.read() as connection:
            return bool(connection.scalar(select(state.c.is_marked)))

    def set_marked(self) -> None:
        with self._db.write(alone=False) as connection:
            connection.execute(state.update().values(is_marked=True))
