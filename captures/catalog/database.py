"""A lab folder: opening its catalog, transactions, and the files that rows point to."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from sqlite_utils import Database

from captures import store
from captures.catalog.migrations import APPLICATION_ID, VERSION, migrations
from captures.errors import CapturesError

_BUSY_TIMEOUT_S = 120

Parameters = Sequence[Any] | Mapping[str, Any]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Catalog:
    """The catalog of one lab folder, which is created on first use. Threads may share it."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.path = self.folder / "catalog.db"
        self._local = threading.local()
        self._connections: dict[threading.Thread, sqlite3.Connection] = {}
        self._guard = threading.Lock()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._migrate()
        except OSError as error:
            raise CapturesError(
                f"{self.folder} cannot be a lab folder: {error.strerror}. Choose another --lab."
            ) from error
        except sqlite3.DatabaseError as error:
            self.close()
            raise CapturesError(
                f"{self.path} does not open: {error}. Restore a backup, or choose another --lab."
            ) from error

    def _migrate(self) -> None:
        if self._version() == VERSION:
            return
        with FileLock(self.folder / "locks" / "migration"):
            if self._version() < VERSION:
                self._db.enable_wal()
                with self.transaction():
                    migrations.apply(self._db)

    def _version(self) -> int:
        version, application, tables = self.rows(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_user_version, pragma_application_id"
        )[0]
        if tables and application != APPLICATION_ID:
            problem = "is not a nimark-lab catalog. Choose another --lab."
        elif version > VERSION:
            problem = (
                f"has format {version}, and this release reads up to {VERSION}. "
                "Upgrade nimark-lab; the catalog was not touched."
            )
        else:
            return int(version)
        self.close()
        raise CapturesError(f"{self.path} {problem}")

    @property
    def _db(self) -> Database:
        if not hasattr(self._local, "db"):
            connection = sqlite3.connect(self.path, _BUSY_TIMEOUT_S, check_same_thread=False)
            with self._guard:
                for thread in [thread for thread in self._connections if not thread.is_alive()]:
                    self._connections.pop(thread).close()
                self._connections[threading.current_thread()] = connection
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # for macOS; others ignore it
            self._local.db = Database(connection, execute_plugins=False)
        db: Database = self._local.db
        return db

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes or none. Blocks may nest."""
        db = self._db
        if db.conn.in_transaction:
            with db.atomic():
                yield
            return
        # IMMEDIATE waits for other writers. A deferred one would fail at its first write.
        db.conn.execute("BEGIN IMMEDIATE")
        try:
            yield
            db.conn.commit()
        except BaseException:
            db.conn.rollback()
            raise

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """The block's reads all see one moment, while other processes go on writing."""
        conn = self._db.conn
        conn.execute("BEGIN")
        try:
            yield
        finally:
            conn.rollback()

    def copy_database(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            self._db.conn.backup(copy)

    def rows(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        cursor = self._db.conn.cursor()
        cursor.row_factory = sqlite3.Row
        return cursor.execute(sql, parameters).fetchall()

    def tuples(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        """`rows` without the columns' names, which is faster for a whole run."""
        cursor = self._db.conn.cursor()
        cursor.row_factory = None
        return cursor.execute(sql, parameters).fetchall()

    def row(self, sql: str, parameters: Parameters = ()) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, parameters)), None)

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        row = self.row(sql, parameters)
        return None if row is None else row[0]

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Run one write, and return the number of rows that it changed."""
        with self.transaction():
            return self._db.conn.execute(sql, parameters).rowcount

    def insert(self, table: str, row: Mapping[str, Any], *, ignore: bool = False) -> int:
        """Add a row and return its id. With `ignore`, a duplicate is dropped and gives 0."""
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        sql = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
        sql += " ON CONFLICT DO NOTHING" if ignore else ""
        conn = self._db.conn
        if not conn.in_transaction:
            with self.transaction():
                return self.insert(table, row, ignore=ignore)
        cursor = conn.execute(sql, list(row.values()))
        return (cursor.lastrowid or 0) if cursor.rowcount else 0

    def update(self, table: str, row_id: int, changes: Mapping[str, Any]) -> None:
        columns = ", ".join(f"{column} = ?" for column in changes)
        self.execute(f"UPDATE {table} SET {columns} WHERE id = ?", [*changes.values(), row_id])

    def address(self, data: bytes, shelf: str, name: str) -> store.StoredFile:
        """Where these bytes are in the store, or will be."""
        file = store.address(data, shelf, name)
        known = self.value("SELECT path FROM files WHERE sha256 = ?", [file.sha256])
        return store.StoredFile(file.sha256, known or file.path, file.size_bytes)

    def keep(self, data: bytes, shelf: str, name: str) -> str:
        """Store and list a file, and return its hash."""
        file = self.address(data, shelf, name)
        store.put(self.folder, file, data)
        self.insert("files", vars(file), ignore=True)
        return file.sha256

    def read(self, sha256: str) -> bytes:
        """A stored file's bytes, checked against its hash."""
        path = self.folder / self.value("SELECT path FROM files WHERE sha256 = ?", [sha256])
        cure = "Restore it from a backup; `nimark-lab catalog check` lists all such files."
        try:
            data: bytes = path.read_bytes()
        except OSError as error:
            raise CapturesError(f"{path}: {error.strerror}. {cure}") from error
        if hashlib.sha256(data).hexdigest() != sha256:
            raise CapturesError(f"{path} has changed since it was stored. {cure}")
        return data

    def close(self) -> None:
        with self._guard:
            while self._connections:
                self._connections.popitem()[1].close()
            self._local = threading.local()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
