"""The catalog's versions. A released migration never changes: add the next one."""

import sqlite3
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

VERSION = 3
APPLICATION_ID = int.from_bytes(b"NiMk")


def as_database(connection: sqlite3.Connection) -> "Database":
    """Wrap a connection for sqlite-utils, which is imported late since it also imports pandas."""
    from sqlite_utils import Database

    return Database(connection, execute_plugins=False, recursive_triggers=False)


def migrate(connection: sqlite3.Connection) -> None:
    """Apply the migrations that this database lacks. Its foreign keys must be off."""
    from sqlite_utils import Migrations

    migrations = Migrations("nimark-lab")

    @migrations(name="001_first_tables")
    def first_tables(db: "Database") -> None:
        db.executescript((files(__package__) / "schema_1.sql").read_text("utf-8"))
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute("PRAGMA user_version = 1")

    @migrations(name="002_conditions_and_channels")
    def conditions_and_channels(db: "Database") -> None:
        db.executescript((files(__package__) / "schema_2.sql").read_text("utf-8"))
        db.execute("PRAGMA user_version = 2")

    @migrations(name="003_marks_apart_from_decoders")
    def marks_apart_from_decoders(db: "Database") -> None:
        db.executescript((files(__package__) / "schema_3.sql").read_text("utf-8"))
        db.execute("PRAGMA user_version = 3")

    migrations.apply(as_database(connection))
