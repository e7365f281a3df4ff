"""The tuning database: SQLite in the cache folder, or any SQLAlchemy URL in GMMSPEC_DB."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, fields

import sqlalchemy as sa

from gmmspec.errors import StoreError
from gmmspec.tuning.location import configured_url, default_file
from gmmspec.tuning.timings import Timing

_VERSION = 1
_READ_PATIENCE, _WRITE_PATIENCE = 2, 30  # Seconds. A fit is waiting behind a read.

_metadata = sa.MetaData()
_schema = sa.Table(
    "gmmspec_schema", _metadata, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False)
)
_timings = sa.Table(
    "gmmspec_timings",
    _metadata,
    # A digest of the row, so that importing the same results twice adds nothing.
    sa.Column("id", sa.String(32), primary_key=True),
    *(
        sa.Column(name, sa.String(200), nullable=False)
        for name in ("backend", "device", "family", "form", "dtype", "variant", "measured_at")
    ),
    *(
        sa.Column(name, sa.BigInteger, nullable=False)
        for name in ("threads", "template_version", "components", "dimensions", "frames")
    ),
    sa.Column("separated", sa.Boolean, nullable=False),
    sa.Column("seconds", sa.Double),
    sa.Column("error", sa.Text),
)


def _url() -> sa.URL:
    return sa.make_url(configured_url() or sa.URL.create("sqlite", database=str(default_file())))


def describe() -> str:
    """The database's URL, without its password."""
    try:
        return _url().set(query={}).render_as_string(hide_password=True)
    except (sa.exc.ArgumentError, ValueError):
        return "in GMMSPEC_DB"


@contextmanager
def _database(patience: int) -> Iterator[sa.Engine]:
    try:
        url = _url()
        options = {
            "sqlite": {"timeout": patience},
            "postgresql": {"connect_timeout": patience, "options": f"-c lock_timeout={patience}s"},
        }.get(url.get_backend_name(), {})
        # Without a pool, no connection outlives a call or crosses a fork.
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)
        yield engine
    except (sa.exc.SQLAlchemyError, ImportError, OSError, TypeError, ValueError) as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise StoreError(f"cannot use the tuning database {describe()}: {cause}") from error


def _has_tables(connection: sa.Connection) -> bool:
    if not all(sa.inspect(connection).has_table(table.name) for table in (_schema, _timings)):
        return False
    if (version := connection.scalar(sa.select(sa.func.max(_schema.c.version))) or 0) > _VERSION:
        raise ValueError(f"it has format version {version}; upgrade gmmspec")
    return True


def _create_tables(engine: sa.Engine) -> None:
    for table in (_schema, _timings):
        try:
            table.create(engine, checkfirst=True)
        except sa.exc.DBAPIError:
            # Another tuner may have made it between the check and the attempt.
            table.create(engine, checkfirst=True)
    with suppress(sa.exc.IntegrityError), engine.begin() as connection:
        if connection.scalar(sa.select(_schema.c.version)) is None:
            connection.execute(_schema.insert(), {"version": _VERSION})


def add(timings: Iterable[Timing]) -> int:
    """Keep the timings that are not there yet, and return how many those were."""
    rows = {hashlib.sha256(repr(astuple(t)).encode()).hexdigest()[:32]: asdict(t) for t in timings}
    with _database(_WRITE_PATIENCE) as engine:
        if not configured_url():
            default_file().parent.mkdir(parents=True, exist_ok=True)
        _create_tables(engine)
        new = _not_there(engine, [{"id": key, **row} for key, row in sorted(rows.items())])
        while new:
            try:
                with engine.begin() as connection:
                    connection.execute(_timings.insert(), new)
                break
            except sa.exc.IntegrityError:
                # Others may be importing the same results, and each time leave fewer to us.
                if len(left := _not_there(engine, new)) == len(new):
                    raise
                new = left
        return len(new)


def _not_there(engine: sa.Engine, rows: list[dict[str, object]]) -> list[dict[str, object]]:
    with engine.connect() as connection:
        _has_tables(connection)
        known = set(connection.scalars(sa.select(_timings.c.id)))
    return [row for row in rows if row["id"] not in known]


def read(device: str | None = None) -> list[Timing]:
    """All timings, or those of one device, oldest first."""
    query = sa.select(*(_timings.c[field.name] for field in fields(Timing)))
    query = query.order_by(_timings.c.measured_at, _timings.c.variant, _timings.c.id)
    with _database(_READ_PATIENCE) as engine, engine.connect() as connection:
        if not _has_tables(connection):
            return []
        rows = connection.execute(query if device is None else query.where(_timings.c.device == device))
        return [timing for row in rows if (timing := Timing(*row)).is_sound()]


def forget(device: str | None = None) -> int:
    """Delete all timings, or those of one device, and return how many went."""
    command = _timings.delete() if device is None else _timings.delete().where(_timings.c.device == device)
    with _database(_WRITE_PATIENCE) as engine, engine.begin() as connection:
        return connection.execute(command).rowcount if _has_tables(connection) else 0
