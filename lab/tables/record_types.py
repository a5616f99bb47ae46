"""The keys of the records that tables give to programs."""

from typing import NotRequired, TypedDict

from captures.factors import Level


class _Record(TypedDict):
    """The keys that both records share. Every field of `Levels` is a key, listed here or not."""

    run: str | None
    method: str
    display: str | None
    camera: str | None
    pan_deg: float | None
    tilt_deg: float | None
    distance_cm: float | None
    corners_from: str
    simulated: bool
    ber: float | None
    method_hash: str
    payload_bits: int
    channel: str | None
    conditions: dict[str, Level]
    """Without those that were pooled or not recorded."""


class CellRecord(_Record):
    """One cell of a table, with the fields of its `Summary`. Rates are in percent."""

    pooled: str | None
    alignment: str
    planned: int
    captured: int
    failed: int
    pending: int
    decoded: int
    retakes: int
    excluded: int
    left_out: int
    n: int
    u_ber: float | None
    u_ber_k: int | None
    closest_wrong: float | None
    wrong_pairs: int
    threshold: float | None
    false_accepts: float | None
    false_rejects: float | None
    simulated_photos: bool
    ber_low: float | None
    ber_high: float | None
    covers: int
    flags: str | None
    corrected: bool
    psnr_db: NotRequired[float | str | None]
    ssim: NotRequired[float | None]
    reference: NotRequired[str | None]
    pairs: NotRequired[int | None]
    difference: NotRequired[float | None]
    difference_low: NotRequired[float | None]
    difference_high: NotRequired[float | None]
    undecoded: int
    duplicates: int
    corners_added: int
    revised: int
    cover_copies: int
    ber_with_excluded: float | None
    false_accepts_with_excluded: float | None
    false_rejects_with_excluded: float | None
    auc: float | None
    """From 0 to 1."""
    tpr_at_fpr: dict[str, float | None]
    message_accuracy: float | None
    threshold_given: bool
    unmarked: int
    unmarked_accepts: float | None
    unmarked_missing: int
    p_value: NotRequired[float | None]


class CaptureRecord(_Record):
    """One shot under one method and one source of corners."""

    lens_pan_deg: float | None
    lens_tilt_deg: float | None
    lens_distance_cm: float | None
    cover: str
    picture: int
    repeat: int
    shot: int
    capture: int | None
    state: str
    attempts: int
    excluded: str | None
    left_out: bool
    counted: bool
    errors: int | None
    route: str | None
    shown_width_mm: float | None
    capture_uid: str | None
    photo_sha256: str | None
    cover_sha256: str
    lens_pose_from: str
    duplicate: bool
    corners_added: bool
    revised: bool
    cell: int
    """The position of its cell in `cells`, from 0."""


class WrongPairRecord(_Record):
    """How many of a cell's wrong pairs had one BER."""

    cell: int
    errors: int
    pairs: int
