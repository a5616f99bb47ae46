"""Methods under digital attacks, as a table and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from lab.attacks.evaluate import Evaluation
from lab.formatting import format_number
from lab.methods.protocol import table_notes
from lab.scoring.wrong_pairs import K
from lab.tables.output.table import Cell, Table

_RATES = {
    "BER": "ber",
    "U-BER": "u_ber",
    "closest wrong": "closest_wrong",
    "false accepts": "false_accepts",
    "false rejects": "false_rejects",
}


def attack_table(evaluations: Sequence[Evaluation]) -> Table:
    """Make one row for each attack and method, with the other rates beside the BER."""
    rows: list[list[Cell]] = []
    for attack in evaluations[0].rates:
        for evaluation in evaluations:
            method, rates = evaluation.method, evaluation.rates[attack]
            name = f"{method.name} (simulated)" if method.simulated else method.name
            values = [getattr(rates, key) for key in _RATES.values()]
            rows.append([str(attack), name, rates.n, *values])
    each = len(evaluations)
    return Table(
        "Digital attacks on 512×512 pictures, none undone before decoding (%)",
        ["attack", "method", "n", *_RATES],
        rows,
        notes=[*map(_note, evaluations), *_method_notes(evaluations)],
        label_columns=2,
        rules=range(each, len(rows), each) if each > 1 else (),
        simulated=any(evaluation.method.simulated for evaluation in evaluations),
    )


def attack_json(evaluations: Sequence[Evaluation]) -> list[dict[str, Any]]:
    """Return the rates of `decode`'s summary, for each method and attack."""
    return [
        {
            "method": evaluation.method.name,
            "method_hash": evaluation.method.hash,
            "attack": attack.kind,
            "strength": attack.strength,
            "message_bits": evaluation.method.message_bits,
            "psnr_db": evaluation.psnr_db,
            "ssim": evaluation.ssim,
            "simulated": evaluation.method.simulated,
            "left_out": evaluation.left_out,
            **asdict(rates),
            "cover_copies": evaluation.cover_copies,
        }
        for evaluation in evaluations
        for attack, rates in evaluation.rates.items()
    ]


def _method_notes(evaluations: Sequence[Evaluation]) -> list[str]:
    methods = (evaluation.method for evaluation in evaluations)
    return [f"{method.name}: {note}" for method in methods for note in table_notes(method)]


def _note(evaluation: Evaluation) -> str:
    rates = next(iter(evaluation.rates.values()))
    parts = [f"{evaluation.method.message_bits:,} bits"]
    if evaluation.psnr_db is not None:
        parts.append(f"PSNR {evaluation.psnr_db:.2f} dB, SSIM {evaluation.ssim:.3f}")
    limit = rates.threshold
    parts.append("no threshold" if limit is None else f"threshold {format_number(limit)}%")
    parts.append(f"{rates.wrong_pairs:,} wrong pairs for each attack")
    if (rates.u_ber_k or K) < K:
        parts.append(f"U-BER over only {rates.u_ber_k} wrong pictures")
    if evaluation.left_out:
        parts.append(f"covers left out as they trained or selected it: {evaluation.left_out}")
    if evaluation.cover_copies:
        parts.append(
            f"covers that are copies of another, and no wrong image: {evaluation.cover_copies}"
        )
    if evaluation.method.simulated:
        parts.append("trained on simulated captures")
    return f"{evaluation.method.name}: {'; '.join(parts)}."
