"""Mix several denoisers with the weights that minimize Stein's unbiased risk estimate (SURE).

SURE needs the divergence of each estimate with respect to the noise. Every denoiser therefore runs
on several copies of the signal: the signal itself, and then the signal plus a small random
perturbation, the probe (Ramani et al., 2008). Arrays of copies have shape (copies, samples).
"""

import numpy as np
from numpy.random import Generator
from scipy import linalg
from scipy.optimize import nnls

from cesn_runner.denoising.blind.noise_model import FREQUENCIES, NoiseModel
from cesn_runner.denoising.blind.nonlocal_means import average_similar_windows
from cesn_runner.denoising.blind.reservoir_prediction import denoise_with_reservoir
from cesn_runner.denoising.blind.segmentation import fit_piecewise_constant
from cesn_runner.denoising.blind.shrinkage import (
    fit_smoothing_spline,
    shrink_spectrogram,
    shrink_wavelets,
)
from cesn_runner.signal.chunking import split_into_equal_chunks
from cesn_runner.utils.arrays import Array

PROBE_SCALE = 0.25  # of the noise's standard deviation
PROBED_SAMPLE_COUNT = 2000  # a shorter signal gets several probes
MAX_PROBE_COUNT = 4
MAX_CHANGE = 4.0  # standard deviations of the noise
WAVELETS = ("haar", "sym4")
FRAME_LENGTHS = (64, 256, 1024, 8192)
MATCHED_WINDOW_LENGTHS = (48, 192)
# Each window has its own mixture weights, which would fit the noise if it were shorter than this.
MIN_WINDOW_LENGTH = 1024
MIN_WINDOW_DEGREES_OF_FREEDOM = 40
GLOBAL_RISK_WEIGHT = 3.0  # of the mean risk of all windows, relative to a window's own
WEIGHT_PENALTY = 8.0  # noise variances; pulls toward equal weights where SURE cannot decide


def make_probed_copies(signal: Array, noise: NoiseModel, rng: Generator) -> Array:
    """Stack the signal and its copies with a probe added."""
    probe_count = int(np.clip(PROBED_SAMPLE_COUNT // len(signal), 1, MAX_PROBE_COUNT))
    probed = [signal + PROBE_SCALE * noise.draw_noise(rng) for _ in range(probe_count)]
    return np.array([signal, *probed])


def denoise_copies(copies: Array, noise: NoiseModel, rng: Generator) -> Array:
    """Denoise in two rounds: the first mixture is the pilot of the second round's denoisers."""
    if not noise.std.any():
        return copies
    sample_count = copies.shape[1]

    def shrink_transforms(pilot: Array | None) -> list[Array]:
        estimates = [shrink_wavelets(copies, noise, wavelet, pilot) for wavelet in WAVELETS]
        lengths = [length for length in FRAME_LENGTHS if length <= sample_count // 3]
        return estimates + [shrink_spectrogram(copies, noise, length, pilot) for length in lengths]

    weights = 1 / (noise.std**2 * noise.spectrum[FREQUENCIES < 0.05].mean() + 1e-30)
    penalty = 2.3 * np.log(sample_count)
    estimates = [
        copies,
        np.array([fit_piecewise_constant(copy, weights, penalty) for copy in copies]),
        fit_smoothing_spline(copies, noise),
        denoise_with_reservoir(copies, noise, rng),
        *shrink_transforms(None),
    ]
    pilot = mix_estimates(copies, estimates, noise)
    estimates = [pilot, *shrink_transforms(pilot)]
    for length in MATCHED_WINDOW_LENGTHS:
        if length <= sample_count // 6:
            estimates.append(average_similar_windows(copies, noise, length, pilot))
    # A single peak contributes too little to the risk for SURE to protect it.
    max_change = MAX_CHANGE * noise.std
    return mix_estimates(copies, estimates, noise).clip(copies - max_change, copies + max_change)


def mix_estimates(copies: Array, estimates: list[Array], noise: NoiseModel) -> Array:
    """Combine estimates with non-negative weights that sum to 1 and change slowly in time."""
    sample_count = copies.shape[1]
    probes = (copies[1:] - copies[0]) / PROBE_SCALE**2 / (len(copies) - 1)
    precision = np.divide(1, noise.std, out=np.zeros(sample_count), where=noise.std > 0)
    # The squared response to the probe is an estimate's number of degrees of freedom.
    responses = np.array([np.linalg.norm((item[1] - item[0]) * precision) for item in estimates])
    responses /= PROBE_SCALE
    supported_count = np.sort(responses)[1] ** 2 // MIN_WINDOW_DEGREES_OF_FREEDOM
    window_count = max(int(min(supported_count, sample_count // MIN_WINDOW_LENGTH)), 1)
    windows = [
        chunk.core
        for chunk in split_into_equal_chunks(sample_count, -(-sample_count // window_count))
    ]
    # In each window, SURE is a constant plus weights @ risk @ weights.
    risks = np.empty((len(windows), len(estimates), len(estimates)))
    for risk, window in zip(risks, windows, strict=True):
        stacked = np.array([estimate[:, window] for estimate in estimates])
        removed = (stacked[:, 0] - copies[0, window]) * precision[window]
        divergences = np.tensordot(
            stacked[:, 1:] - stacked[:, :1], probes[:, window] * precision[window] ** 2
        )
        risk[:] = removed @ removed.T + divergences + divergences[:, None]
    # Add the uncertainty of the divergences, or an erratic estimate could win by chance.
    risks += 3 * (responses + responses[:, None]) / len(risks)
    risks += WEIGHT_PENALTY / len(risks) * np.eye(len(estimates))
    padded = np.pad(risks, ((1, 1), (0, 0), (0, 0)), "edge")
    smoothed = risks + (padded[:-2] + padded[2:]) / 2 + GLOBAL_RISK_WEIGHT * risks.mean(axis=0)
    weights = np.array([minimize_on_simplex(risk) for risk in smoothed])
    centers = [(window.start + window.stop) / 2 for window in windows]
    mixture = np.zeros_like(copies)
    for estimate, estimate_weights in zip(estimates, weights.T, strict=True):
        if estimate_weights.any():
            mixture += np.interp(np.arange(sample_count), centers, estimate_weights) * estimate
    return np.where(precision > 0, mixture, copies)


def minimize_on_simplex(risk: Array) -> Array:
    """Minimize ``w @ risk @ w`` over non-negative weights that sum to 1."""
    best = np.argmin(np.diag(risk))
    if not np.isfinite(risk).all():
        return np.eye(len(risk))[best]
    # Relative to the best single estimate, the risk is w @ curvature @ w + 2 * gradient @ w.
    gradient = risk[best] - risk[best, best]
    curvature = risk - risk[best, best] - gradient - gradient[:, None]
    # A quadratic penalty enforces the sum.
    penalty = 1e3 * (1 + np.abs(gradient).max())
    jitter = 1e-6 * (np.diag(curvature).clip(0) + 1e-3 + penalty)
    factor = linalg.cholesky(curvature + penalty + np.diag(jitter))
    weights = nnls(factor, linalg.solve_triangular(factor, penalty - gradient, trans="T"))[0]
    return weights / weights.sum()


def estimate_squared_error(copies: Array, estimates: Array) -> Array:
    """Estimate the squared error at each sample; only its mean over many samples is reliable.

    For a posterior mean it is the noise variance times the divergence (Tweedie's formula).
    """
    products = (copies[1:] - copies[0]) * (estimates[1:] - estimates[0])
    return np.mean(products, axis=0) / PROBE_SCALE**2
