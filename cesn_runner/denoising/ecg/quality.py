"""The quality column of a cleaned ECG, and the intervals that it marks as heavily altered."""

import numpy as np

QUALITY_SUFFIX = "removed_power"
HEAVY_REMOVAL = 0.1  # of the power from 0.67 to 40 Hz, which is about a third of the amplitude
LOW_CONFIDENCE = 0.25


def get_second_indices(samples: slice, rate: float) -> np.ndarray:
    """Return the index of the second in which each sample lies."""
    return (np.arange(samples.start, samples.stop) / rate).astype(int)
