"""Keys, results and features, stored without pickle."""

import io
import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from captures.catalog.database import Catalog

Value = TypeVar("Value")


def pack(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return zlib.compress(buffer.getvalue(), 1)


def unpack(data: bytes) -> NDArray[Any]:
    array: NDArray[Any] = np.load(io.BytesIO(zlib.decompress(data)), allow_pickle=False)
    return array


def add_key(
    catalog: Catalog, method_hash: str, message: str, bits: NDArray[np.uint8], key: NDArray[Any]
) -> None:
    row = {"method_hash": method_hash, "message": message}
    catalog.insert(
        "keys", {**row, "bits": np.packbits(bits).tobytes(), "key": pack(key)}, ignore=True
    )


def read_keys(
    catalog: Catalog, method_hash: str, messages: Iterable[str], message_bits: int
) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """The keys for these messages, and the messages' bits."""
    sql = "SELECT key, bits FROM keys WHERE method_hash = ? AND message = ?"
    rows = [catalog.rows(sql, [method_hash, message])[0] for message in messages]
    packed = np.stack([np.frombuffer(row[1], np.uint8) for row in rows])
    return np.stack([unpack(row[0]) for row in rows]), np.unpackbits(packed, 1, message_bits)


def add_result(
    catalog: Catalog,
    rectification_id: int,
    method_hash: str,
    message: str,
    errors: int,
    features: NDArray[Any],
) -> None:
    row = {"rectification_id": rectification_id, "method_hash": method_hash, "message": message}
    with catalog.transaction():
        if result_id := catalog.insert("results", {**row, "errors": errors}, ignore=True):
            catalog.insert("features", {"result_id": result_id, "data": pack(features)})


def read_features(catalog: Catalog, result_ids: Iterable[int]) -> NDArray[Any]:
    sql = "SELECT data FROM features WHERE result_id = ?"
    return np.stack([unpack(catalog.value(sql, [result_id])) for result_id in result_ids])


def cached(
    catalog: Catalog, digest: str, compute: Callable[[], Any], parse: Callable[[Any], Value]
) -> Value:
    """Parse a JSON value from the cache of wrong pairs. A missing or damaged one is computed."""
    if stored := catalog.value("SELECT data FROM wrong_pairs WHERE hash = ?", [digest]):
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            return parse(json.loads(stored))
    data = compute()
    catalog.execute("REPLACE INTO wrong_pairs VALUES (?, ?)", [digest, json.dumps(data)])
    return parse(data)
