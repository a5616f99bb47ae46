"""Ripple: a small spread-spectrum watermark, as an example of a plug-in that embeds into pixels.

Each bit is the sign of one pattern of middle frequencies in the picture's brightness.
It is no published method and stands in for none.
"""

import cv2
import numpy as np

SIDE_PX = 128
STRENGTH = 24  # what each pattern amounts to after marking; one unit is 1/128 grey level RMS


class Ripple:
    name = "ripple"
    simulated = False  # nothing was trained, on simulated photos or others
    seen_covers = ()

    def __init__(self, message_bits=64):
        self.message_bits = message_bits
        # Results are stored under the hash, so it names all that they depend on.
        self.hash = f"ripple-1-{SIDE_PX}-{STRENGTH}-{message_bits}"
        # A wrong picture gets this close to a random message of 64 bits 3 times in 10 billion.
        self.threshold = 1 / 8
        frequency = np.hypot(*np.indices((SIDE_PX, SIDE_PX)))
        self._band = (frequency > 24) & (frequency < 64)
        # RandomState's numbers, unlike default_rng's, stay the same in every NumPy version.
        random = np.random.RandomState(0).normal(size=(self._band.sum(), message_bits))
        self._patterns = random / np.linalg.norm(random, axis=0)

    def embed(self, cover, message):
        # The cover's own share of each pattern is taken out, so that it cannot drown the bit.
        missing = STRENGTH * (2.0 * message - 1) - self._amounts(cover)
        terms = np.zeros((SIDE_PX, SIDE_PX))
        terms[self._band] = np.linalg.lstsq(self._patterns.T, missing)[0]
        ripple = cv2.resize(cv2.idct(terms), cover.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        return (cover + ripple[..., None]).round().clip(0, 255).astype(np.uint8)

    def register(self, covers, messages):
        return np.empty((len(covers), 0), np.uint8)  # the message is in the pixels: no key

    def features(self, photos):
        return np.array([self._amounts(photo) > 0 for photo in photos], np.uint8)

    def read(self, keys, features):
        return features

    def _amounts(self, picture):
        small = cv2.resize(picture.mean(axis=2), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        return cv2.dct(small)[self._band] @ self._patterns
