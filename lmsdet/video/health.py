"""Whether a live image still shows anything: it may go blank or freeze while the stream runs on."""

import math

import cv2
import numpy as np

from lmsdet.video.frames import THUMBNAIL

PATCHES = (64, 36)  # averages, so that the sensor's noise is not in them
FLAT = 10  # grey levels between the dark and the light patches of a blank image, at most
OVERLAY = 2  # per cent of the patches, at either end, left to a clock or a name burnt into the image
MOVED = 16  # grey levels: more than encoding one image twice changes a patch
# An encoder that is fed one image keeps touching it up, but by less than this. A sensor's noise does more.
NOISE, NOISY_SHARE = 2, 0.005  # grey levels, and the share of pixels that change by more


class Health:
    """A quiet scene is not frozen: its noise makes new images. `frozen` and `blank` are seconds; 0 is no check.

    `version` counts the images that could show a zone to be clear: those that are new, and not blank.
    """

    def __init__(self, frozen: float, blank: float) -> None:
        self._frozen_after, self._blank_after = frozen, blank
        self._sample, self._patches = np.zeros(THUMBNAIL[::-1], np.uint8), np.zeros(PATCHES[::-1], np.uint8)
        self._lit = self._changed = self._thaw = math.nan
        self._frozen = False
        self.version = 0
        self.fault: str | None = None

    def see(self, sample: np.ndarray, now: float) -> None:
        """Take the next image, as its thumbnail."""
        patches = cv2.resize(sample, PATCHES, interpolation=cv2.INTER_AREA)
        dark, light = np.percentile(patches, (OVERLAY, 100 - OVERLAY))
        blank = self._blank_after and light - dark <= FLAT
        new = not self._frozen_after or self._is_new(sample, patches, now)
        if not blank or math.isnan(self._lit):
            self._lit = now
        if blank:
            self.fault = "blank" if now - self._lit >= self._blank_after else self.fault
        else:
            self.fault = "frozen" if self._frozen else None
            self.version += new

    def _is_new(self, sample: np.ndarray, patches: np.ndarray, now: float) -> bool:
        """As against the last new image, so that slow changes add up."""
        moved = cv2.absdiff(patches, self._patches).max() > MOVED
        if moved or (cv2.absdiff(sample, self._sample) > NOISE).mean() > NOISY_SHARE:
            self._sample, self._patches, self._changed = sample, patches, now
            self._frozen = self._frozen and not moved and now < self._thaw
            return not self._frozen
        if now - self._changed >= self._frozen_after:
            # One key frame must not thaw it: that takes movement, or noise that keeps coming.
            self._frozen, self._thaw = True, now + self._frozen_after
        return False
