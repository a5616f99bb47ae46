"""Writes measured false accepts where `verify` reads them, under the hash of the weights."""

import json

from lab.keys.false_accepts import MEASURED


def store(method, searched, values):
    stored = json.loads(MEASURED.read_text("utf-8"))
    kinds = stored.setdefault(method.hash, {})
    kinds.setdefault("searched" if searched else "given", {}).update(values)
    MEASURED.write_text(json.dumps(stored, indent=2, sort_keys=True) + "\n", "utf-8")
