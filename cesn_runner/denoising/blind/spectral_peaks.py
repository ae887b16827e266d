"""Limit the attenuation of spectral peaks that stand above the noise.

Minimizing the squared error keeps at most 56% of the power of a random oscillation that is 6 dB
above the noise, and thresholding keeps less. That biases any later measurement of the oscillation.
"""

import numpy as np
from scipy.ndimage import grey_opening, maximum_filter, uniform_filter1d

from cesn_runner.denoising.blind.noise_model import NoiseModel
from cesn_runner.signal.stft import Spectra, compute_stft, invert_stft
from cesn_runner.utils.arrays import Array

FRAME_LENGTH = 256
AVERAGED_FRAME_COUNT = 33  # about 2,000 samples
MIN_PEAK_WIDTH = 5  # frequency bins
MAX_PEAK_WIDTH = 33
# Protection rises from 0 to 1 between these power ratios. A narrow 6 dB peak averages about 3.
PROMINENCE_LIMITS = (2.2, 2.6)
FLANK_LIMITS = (1.0, 1.6)  # the same beside a peak
MAX_AMPLITUDE_LOSS = 0.08
OPENING_BIAS = 0.87  # an opening follows the troughs of a noisy spectrum


def restore_spectral_peaks(
    copies: Array, estimates: Array, noise: NoiseModel, has_noise_sample: bool
) -> Array:
    """Return the first estimate, plus enough of what it removed to keep each spectral peak."""
    sample_count = copies.shape[1]
    if sample_count < 2 * FRAME_LENGTH or not noise.std.any():
        return estimates[0]
    noise_power = noise.compute_spectrogram(FRAME_LENGTH)
    precision = np.divide(1, noise_power, out=np.zeros_like(noise_power), where=noise_power > 1e-20)

    # Near an end, use the nearest average that has a full count of frames.
    margin = min(AVERAGED_FRAME_COUNT, len(noise_power) - 1) // 2
    centers = np.arange(len(noise_power)).clip(margin, len(noise_power) - 1 - margin)

    def average_product(first: Spectra, second: Spectra) -> Array:
        """Average the cross power over nearby frames, in units of the noise power."""
        ratios = ((first * second.conj()).real * precision).clip(-1e9, 1e9)
        return uniform_filter1d(ratios, AVERAGED_FRAME_COUNT, axis=0)[centers]

    spectra = compute_stft(copies[0], FRAME_LENGTH)
    power = average_product(spectra, spectra)
    smoothed = uniform_filter1d(power, MIN_PEAK_WIDTH, axis=1)
    # A colored spectrum that was estimated from the signal itself may include part of a peak.
    min_background = 1 if noise.is_white or has_noise_sample else 1e-9
    background = _estimate_background(smoothed, noise).clip(min_background)
    prominence = smoothed / background
    protection = np.interp(prominence, PROMINENCE_LIMITS, (0, 1))
    # Include the flanks of a peak, which the averages in time and in frequency have lowered.
    protection = maximum_filter(protection, (AVERAGED_FRAME_COUNT, MIN_PEAK_WIDTH))
    protection *= np.interp(prominence, FLANK_LIMITS, (0, 1))

    # By Stein's lemma, noise explains 1 - divergence of the removed part's product with the input.
    # The rest of that product is the lost fraction of the signal's amplitude times its power.
    removed = compute_stft(copies[0] - estimates[0], FRAME_LENGTH)
    probe = compute_stft(copies[1] - copies[0], FRAME_LENGTH)
    response = compute_stft(estimates[1] - estimates[0], FRAME_LENGTH)
    divergence = average_product(response, probe) / average_product(probe, probe).clip(1e-9)
    loss = average_product(removed, spectra) - (1 - divergence.clip(0, 1)) * background.clip(max=1)
    loss, signal_power = uniform_filter1d([loss, power - background], 2 * MIN_PEAK_WIDTH - 1)
    fractions = protection * (1 - MAX_AMPLITUDE_LOSS * signal_power / loss.clip(1e-9)).clip(0, 1)
    return estimates[0] + (noise.std > 0) * invert_stft(fractions * removed, sample_count)


def _estimate_background(power: Array, noise: NoiseModel) -> Array:
    """Remove the peaks from frames × frequencies of `power`, which is in units of the noise's."""
    # Whiten only by the noise's typical slope: the details of its estimated spectrum could hide a
    # peak, or make one of a slightly misplaced filter edge.
    spectrum = noise.sample_spectrum(FRAME_LENGTH)
    slope = np.median(-np.diff(np.log2(spectrum[2 ** np.arange(2, 8)])))
    gains = spectrum * np.arange(1, len(spectrum) + 1) ** np.clip(slope, 0, 1)
    # The padding keeps slopes toward either end.
    padded = np.pad(power * gains, ((0, 0), (MAX_PEAK_WIDTH, MAX_PEAK_WIDTH)), "edge")
    opened = grey_opening(padded, (1, MAX_PEAK_WIDTH))[:, MAX_PEAK_WIDTH:-MAX_PEAK_WIDTH]
    return opened / gains / OPENING_BIAS
