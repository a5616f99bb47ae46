"""A short text as a message that survives bit errors. Key files depend on this never changing.

Every fourth bit is a pilot, which anyone with the salt knows. The others carry a Reed-Solomon
codeword: length, text, random filling and a checksum. A stream from the salt whitens them all.
"""

import hashlib
import secrets
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from reedsolo import ReedSolomonError, RSCodec

from nimark.errors import NimarkError

MAX_TEXT_BYTES = 32
SALT_BYTES = 16
TEXT_MESSAGE_BITS = 1024
"""A shorter message has no room for a text, and is all pilots. So is the rest of a longer one."""

_CHECKSUM_BYTES = 4
_CODEWORD_BYTES = 96
_PARITY_BYTES = _CODEWORD_BYTES - 1 - MAX_TEXT_BYTES - _CHECKSUM_BYTES
_CORRECTABLE_BYTES = _PARITY_BYTES // 2
_NO_TEXT = 255
_CODED = np.flatnonzero(np.arange(TEXT_MESSAGE_BITS) % 4)
# Above this, correction is skipped: it would fail, after milliseconds on each wrong picture.
_MAX_PILOT_BER = 0.15
_CODEC = RSCodec(_PARITY_BYTES)

Bits = NDArray[np.uint8]


@dataclass(frozen=True)
class DecodedMessage:
    text: str | None
    ber: float
    exact: bool
    """The whole message was recovered. If not, `ber` is estimated from the pilots."""


def check_text(text: str | None, message_bits: int) -> bytes:
    try:
        data = (text or "").encode()
    except UnicodeError:
        raise NimarkError("The text is not valid Unicode. Check the terminal's encoding.") from None
    if len(data) > MAX_TEXT_BYTES:
        raise NimarkError(
            f"The text has {len(data)} bytes in UTF-8, and the limit is {MAX_TEXT_BYTES}. "
            "Shorten it: a letter outside ASCII takes 2 to 4 bytes."
        )
    if text is not None and message_bits < TEXT_MESSAGE_BITS:
        raise NimarkError(
            f"A text needs a message of {TEXT_MESSAGE_BITS} bits, and this method has "
            f"{message_bits}. Leave the text out, or use the method wide."
        )
    return data


def write_message(text: str | None, salt: bytes, message_bits: int) -> Bits:
    """Encode a text as a message of 0 and 1 that looks random whatever the text."""
    data = check_text(text, message_bits)
    plain = np.zeros(message_bits, np.uint8)
    if message_bits >= TEXT_MESSAGE_BITS:
        length = _NO_TEXT if text is None else len(data)
        body = bytes([length]) + data + secrets.token_bytes(MAX_TEXT_BYTES - len(data))
        plain[_CODED] = _as_bits(_CODEC.encode(body + _checksum(body, salt)))
    return plain ^ _stream(salt, message_bits)


def pilots(salt: bytes) -> tuple[NDArray[np.intp], Bits]:
    """Return the places and the values of the bits that every message with this salt has."""
    places = np.delete(np.arange(TEXT_MESSAGE_BITS), _CODED)
    return places, _stream(salt, TEXT_MESSAGE_BITS)[places]


def read_message(bits: Bits, salt: bytes) -> DecodedMessage:
    """Recover the text and the BER from decoded bits, given only the salt."""
    plain = bits ^ _stream(salt, len(bits))
    if len(bits) < TEXT_MESSAGE_BITS:
        return DecodedMessage(None, float(plain.mean()), True)
    wrong = np.delete(plain, _CODED)
    pilot_ber, pilot_errors = float(wrong.mean()), int(wrong.sum())
    if pilot_ber <= _MAX_PILOT_BER and (codeword := _correct(plain[_CODED], salt)):
        errors = pilot_errors + int((_as_bits(codeword) != plain[_CODED]).sum())
        text = None if codeword[0] == _NO_TEXT else codeword[1 : 1 + codeword[0]]
        return DecodedMessage(
            None if text is None else text.decode(errors="replace"), errors / len(bits), True
        )
    # The code failed, so it has more errors than it corrects, however good the pilots are.
    return DecodedMessage(
        None, max(pilot_ber, (pilot_errors + _CORRECTABLE_BYTES + 1) / len(bits)), False
    )


def _correct(bits: Bits, salt: bytes) -> bytes | None:
    try:
        payload, codeword, _ = _CODEC.decode(np.packbits(bits).tobytes())
    except ReedSolomonError:
        return None
    body, checksum = bytes(payload[:-_CHECKSUM_BYTES]), bytes(payload[-_CHECKSUM_BYTES:])
    return bytes(codeword) if checksum == _checksum(body, salt) else None


def _checksum(body: bytes, salt: bytes) -> bytes:
    return hashlib.sha256(salt + body).digest()[:_CHECKSUM_BYTES]


def _stream(salt: bytes, length: int) -> Bits:
    return _as_bits(hashlib.shake_256(b"nimark text 1" + salt).digest((length + 7) // 8))[:length]


def _as_bits(data: bytes) -> Bits:
    return np.unpackbits(np.frombuffer(data, np.uint8))
