"""Adding the weights that a network's authors publish to a lab, as a method."""

from pathlib import Path

from captures.catalog import Catalog, check_new_name
from lab.methods.registry import model_path
from lab.training.output import Output, refuse_taken_name, save_weights, weights_lock
from nimark.embedding.facts import NetworkName
from nimark.embedding.published import read_published


def add_published(lab: Path, file: Path, network: NetworkName, name: str) -> Output:
    out = model_path(lab, check_new_name(name))
    refuse_taken_name(lab, name)
    model = read_published(file, network)
    with Catalog(lab) as catalog:
        catalog.require_writable()
        with weights_lock(out, f"another process is writing {name!r}. Choose another --name."):
            refuse_taken_name(lab, name)
            save_weights(model, out)
    sha256 = model.info.provenance["file_sha256"]
    data = {"name": name, "network": network, "path": str(out), "hash": model.hash}
    return Output(
        data | {"payload_bits": model.message_bits, "file_sha256": sha256},
        f"Added {name}: {model.facts.title}, {model.message_bits} bits. Name it in a plan's "
        f"`methods`, or with --method.\nSHA-256 of {file.name}: {sha256}\n"
        "Its names and shapes fit. To check what it decodes, see docs/models.md.",
    )
