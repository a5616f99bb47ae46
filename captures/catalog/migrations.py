"""The catalog's versions. A released migration never changes: add the next one."""

from importlib.resources import files

from sqlite_utils import Database, Migrations

VERSION = 1
APPLICATION_ID = int.from_bytes(b"NiMk")

migrations = Migrations("nimark-lab")


@migrations(name="001_first_tables")
def _first_tables(db: Database) -> None:
    db.executescript((files(__package__) / "schema_1.sql").read_text("utf-8"))
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")
