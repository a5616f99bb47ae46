"""Decides whether a photo has a key's fine detail.

A model sees 64×64 pixels, at which the pages of one layout are one picture. Documents are held to
strict limits. Other pictures are not, since glare and moiré spoil parts of a true photo.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lab.keys.agreement import Blocks, Grid, block_means, compare_blocks
from lab.keys.alignment import Plane, align
from lab.keys.letters import residual_spots
from lab.keys.text_lines import text_mask

# Contrasts, in grey levels. A picture with less has no fine detail to compare.
_MIN_CONTRAST = 3.0
_MIN_TEXT_INK = 1.5
# A picture is a document if this share of its inked blocks is text: less if that is bold.
_FAINT_TEXT_SHARE, _BOLD_TEXT_SHARE = 0.75, 0.4
_BOLD_CONTRAST = 16
_MIN_TEXT_BLOCKS, _MUCH_TEXT_BLOCKS = 20, 100
# The least agreement of the median block, of a document's lower quartile, and of a word.
_MIN_MEDIAN = 0.45
_MIN_TEXT_QUARTILE = 0.45
_MIN_WORD = 0.4
_MAX_SPOT_STRENGTH, _MAX_SPOT_UNEVENNESS = 0.75, 4.2
_BORDER_BLOCKS = 2

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class DetailCheck:
    agrees: bool
    agreement: float
    """The mean over the inked blocks, which ranks keys that all agree."""
    much_text_agrees: bool = False
    """So much text agrees that it is no chance result, however many outlines were tried."""


def check_detail(key: Plane, photo: Plane) -> DetailCheck:
    """Compare a key's detail with that of the picture in a photo."""
    lines, vertical_lines = text_mask(key), text_mask(key.T.copy())
    if vertical_lines.sum() > 2 * lines.sum():
        key, photo, lines = key.T.copy(), photo.T.copy(), vertical_lines
    photo, in_view = align(key, photo)
    key, photo = key * in_view, photo * in_view
    blocks = compare_blocks(key, photo)
    agreement = float(blocks.agreement[blocks.inked].mean())
    if blocks.ink.max() < _MIN_CONTRAST:
        return DetailCheck(agrees=True, agreement=agreement)
    lines = lines & (in_view > 0.99)
    strokes = _has_strokes(key)
    text = _covered(lines) & strokes & (blocks.ink > _MIN_TEXT_INK)
    document = _is_document(blocks, key, text)
    if _picture_differs(blocks, strokes) or (
        document and (_words_differ(blocks, text, photo) or _letters_differ(key, photo, lines))
    ):
        return DetailCheck(agrees=False, agreement=agreement)
    much_text = document and int(text.sum()) >= _MUCH_TEXT_BLOCKS
    return DetailCheck(agrees=True, agreement=agreement, much_text_agrees=much_text)


def _picture_differs(blocks: Blocks, strokes: Mask) -> bool:
    """Say whether most of it differs, or a patch has other content, such as another caption."""
    median = float(np.median(blocks.agreement[blocks.inked]))
    if median < _MIN_MEDIAN:
        return True
    # With much less contrast than expected, a block is washed out; with much more, it has moiré.
    comparable = (blocks.seen > 0.5 * blocks.expected) & (blocks.seen < 2.5 * blocks.expected)
    inner = np.zeros_like(comparable)
    inner[_BORDER_BLOCKS:-_BORDER_BLOCKS, _BORDER_BLOCKS:-_BORDER_BLOCKS] = True
    excess = np.minimum(blocks.residual / (np.median(blocks.residual[blocks.inked]) + 1e-6), 12)
    scores = excess * np.maximum(0.9 - blocks.word_agreement, 0)
    scores *= blocks.inked & comparable & inner & strokes
    # The worse the photo is everywhere, the less one bad patch means.
    return bool(cv2.blur(scores, (5, 2)).max() > max(0.15 + 8 * (1 - median), 0.35))


def _words_differ(blocks: Blocks, text: Mask, photo: Plane) -> bool:
    enough = text.sum() > _MIN_TEXT_BLOCKS
    if enough and np.percentile(blocks.agreement[text], 25) < _MIN_TEXT_QUARTILE:
        return True
    return bool((blocks.word_agreement[_readable_words(blocks, text, photo)] < _MIN_WORD).any())


def _letters_differ(key: Plane, photo: Plane, lines: Mask) -> bool:
    strength, unevenness = residual_spots(key, photo, lines)
    return strength > _MAX_SPOT_STRENGTH and unevenness > _MAX_SPOT_UNEVENNESS


def _is_document(blocks: Blocks, key: Plane, text: Mask) -> bool:
    bold = text.any() and np.percentile(_slope(key, 1, 0)[text], 75) > _BOLD_CONTRAST
    share = _BOLD_TEXT_SHARE if bold else _FAINT_TEXT_SHARE
    return bool((text & blocks.inked).sum() > share * blocks.inked.sum())


def _readable_words(blocks: Blocks, text: Mask, photo: Plane) -> Mask:
    """Select the text that is stronger than the noise, in the key, the photo or both."""
    expected, seen = blocks.expected, blocks.seen
    noise, usual = np.median(blocks.residual), np.median(expected[text])
    both = (np.minimum(expected, seen) > max(1.5 * noise, 0.2 * usual)) & (seen > 0.6 * expected)
    in_key = expected > max(2 * noise, 0.7 * usual)
    in_photo = (seen > 2 * expected) & (seen > max(2 * noise, 0.6 * usual))
    return np.asarray((text & (both | in_key)) | (_covered(text_mask(photo)) & in_photo))


def _covered(lines: Mask) -> Mask:
    return block_means(lines.astype(np.float32)) > 0.25


def _has_strokes(key: Plane) -> Mask:
    """Select the blocks with more than horizontal streaks, which the comparison filters out."""
    return np.asarray(_slope(key, 1, 0) > np.maximum(_MIN_CONTRAST, 0.4 * _slope(key, 0, 1)))


def _slope(plane: Plane, across: int, down: int) -> Grid:
    steps = np.asarray(cv2.Sobel(plane, -1, across, down, ksize=1), np.float32)
    return np.sqrt(block_means(steps * steps))
