"""What a model's name promises its callers: one target, from the columns that they send now."""

from sqlalchemy import Connection, RowMapping, select

from fitline.errors import Conflict, Notice, listed, quoted
from fitline.learning.results import ModelSummary
from fitline.store.schema import aliases, models, names
from fitline.tables.columns import category_key

LATEST = "latest"
LIVE = "production"


def version_at(connection: Connection, name: str, alias: str | None = None) -> RowMapping | None:
    """The model's row that `name@alias` means. With no alias, the live one."""
    if alias is None:
        return version_at(connection, name, LIVE) or version_at(connection, name, LATEST)
    query = models.select().filter_by(name=name).order_by(models.c.version.desc()).limit(1)
    if alias != LATEST:
        pointed_at = select(aliases.c.model).filter_by(name=name, alias=alias)
        query = models.select().where(models.c.id == pointed_at.scalar_subquery())
    return connection.execute(query).mappings().first()


def next_version(connection: Connection, name: str) -> int:
    update = names.update().filter_by(name=name).values(last_version=names.c.last_version + 1)
    if version := connection.scalar(update.returning(names.c.last_version)):
        return int(version)
    connection.execute(names.insert().values(name=name, last_version=1))
    return 1


def check_live_target(connection: Connection, name: str, target: str) -> None:
    if live := version_at(connection, name):
        check_target(target, live["summary"]["target"], f"The model {quoted(name)}")


def check_target(target: str, expected: str, holder: str) -> None:
    if category_key(target) != category_key(expected):
        detail = (
            f"{holder} predicts {quoted(expected)}, so its callers would take {quoted(target)} "
            "for that. Use another name."
        )
        raise Conflict("target_changed", detail)


def new_column_notices(connection: Connection, name: str, new: ModelSummary) -> list[Notice]:
    """A warning, where a new version needs columns that the live one does not."""
    live = version_at(connection, name)
    if live is None or not (columns := _new_columns(new, live)):
        return []
    outcome = (
        f"Once callers send them, move '{LIVE}' to it with ?force=true."
        if version_at(connection, name, LIVE)
        else f"It is live now, so calls without them fail. To go back, set '{LIVE}' on that one."
    )
    detail = (
        f"This version needs columns that {name}:{live['version']} does not: {listed(columns)}. "
        f"{outcome}"
    )
    return [Notice(code="needs_new_columns", detail=detail)]


def check_replacement(connection: Connection, name: str, alias: str, new: ModelSummary) -> None:
    """Refuse a version that the alias's present callers could not use."""
    if (present := version_at(connection, name, alias)) is None:
        return
    holder = f"{name}@{alias} (version {present['version']})"
    advice = "To move the alias all the same, add ?force=true."
    # Versions that 0.1.0 stored may differ in their targets.
    if category_key(new.target) != category_key(target := present["summary"]["target"]):
        detail = f"This version predicts {quoted(new.target)}, and {holder} {quoted(target)}."
        raise Conflict("target_changed", f"{detail} {advice}")
    if columns := _new_columns(new, present):
        detail = (
            f"This version needs columns that {holder} does not: {listed(columns)}. "
            f"Calls without them would fail. {advice}"
        )
        raise Conflict("needs_new_columns", detail)


def _new_columns(new: ModelSummary, present: RowMapping) -> list[str]:
    sent = {category_key(feature["name"]) for feature in present["summary"]["features"]}
    return [feature.name for feature in new.features if category_key(feature.name) not in sent]
