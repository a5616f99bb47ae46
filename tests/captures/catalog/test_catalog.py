import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from captures import CapturesError, Catalog
from captures.catalog.maintenance.check import check_catalog


def test_a_new_catalog_uses_wal_and_foreign_keys(tmp_path):
    with Catalog(tmp_path / "new" / "lab") as catalog:
        assert catalog.value("PRAGMA journal_mode") == "wal"
        with pytest.raises(sqlite3.IntegrityError):
            catalog.insert("events", {"run_id": 9, "at": "", "kind": "", "message": ""})
        views = catalog.rows("SELECT name FROM sqlite_master WHERE type = 'view'")
        assert [catalog.rows(f"SELECT * FROM {name}") for (name,) in views] == [[]] * 6


def test_many_may_create_it_at_once(tmp_path):
    def keep(number):
        with Catalog(tmp_path) as catalog:
            catalog.keep(bytes([number % 4]), "photos", "a.jpg")

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(keep, range(8)))
    with Catalog(tmp_path) as catalog:
        assert check_catalog(catalog).files == 4


def test_a_failed_transaction_leaves_nothing(tmp_path):
    with Catalog(tmp_path) as catalog:
        with contextlib.suppress(KeyboardInterrupt), catalog.transaction():
            catalog.insert("wrong_pairs", {"hash": "a", "data": ""})
            raise KeyboardInterrupt
        assert catalog.rows("SELECT * FROM wrong_pairs") == []


def test_a_name_cannot_steer_a_file_out_of_the_store(tmp_path):
    with Catalog(tmp_path / "lab") as catalog:
        digest = catalog.keep(b"photo", "photos", "../../x.j/../\0pg")
        assert catalog.keep(b"photo", "photos", "again.JPG") == digest
        assert catalog.read(digest) == b"photo"
    assert [path.name for path in tmp_path.glob("lab/photos/*/*")] == [digest]


def test_check_finds_a_missing_file(tmp_path):
    with Catalog(tmp_path) as catalog:
        catalog.keep(b"photo", "photos", "a.jpg")
        next(tmp_path.glob("photos/*/*")).unlink()
        assert "is missing" in check_catalog(catalog).problems[0]


def newer(folder):
    Catalog(folder).close()
    with contextlib.closing(sqlite3.connect(folder / "catalog.db")) as db:
        db.execute("PRAGMA user_version = 99")


def foreign(folder):
    with contextlib.closing(sqlite3.connect(folder / "catalog.db")) as db:
        db.execute("CREATE TABLE recipes (name)")


def garbage(folder):
    (folder / "catalog.db").write_bytes(b"not a database" * 100)


@pytest.mark.parametrize(
    ("make", "wanted"), [(newer, "Upgrade"), (foreign, "not a nimark-lab"), (garbage, "backup")]
)
def test_a_catalog_that_is_not_ours_to_read_is_refused_untouched(tmp_path, make, wanted):
    make(tmp_path)
    before = (tmp_path / "catalog.db").read_bytes()
    with pytest.raises(CapturesError, match=wanted):
        Catalog(tmp_path)
    assert (tmp_path / "catalog.db").read_bytes() == before
