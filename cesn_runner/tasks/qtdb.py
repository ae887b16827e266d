"""The benchmark of Romero, Piñol and Vázquez-Seisdedos (2021): baseline wander on single beats."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator
lazy from scipy.signal import firwin, resample_poly

from cesn_runner import register
from cesn_runner.registry.parameters import Range
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.dataset import Dataset
from cesn_runner.tasks.physionet import read_annotations, read_record
from cesn_runner.tasks.suggestions import TABLE_2
from cesn_runner.utils.arrays import Array

RATE = 360
WINDOW = 512
FIRST_SAMPLE = 16
_TEST = """
sel123 sel233 sel302 sel307 sel820 sel853 sel16420 sel16795 sele0106 sele0121 sel32 sel49 sel14046
sel15814
"""
_TRAIN = """
sel100 sel102 sel103 sel104 sel114 sel116 sel117 sel14157 sel14172 sel16265 sel16272 sel16273
sel16483 sel16539 sel16773 sel16786 sel17152 sel17453 sel213 sel221 sel223 sel230 sel231 sel232
sel30 sel301 sel306 sel308 sel31 sel310 sel33 sel34 sel35 sel36 sel37 sel38 sel39 sel40 sel41
sel42 sel43 sel44 sel45 sel46 sel47 sel48 sel50 sel51 sel52 sel803 sel808 sel811 sel821 sel840
sel847 sel871 sel872 sel873 sel883 sel891 sele0104 sele0107 sele0110 sele0111 sele0112 sele0114
sele0116 sele0122 sele0124 sele0126 sele0129 sele0133 sele0136 sele0166 sele0170 sele0203 sele0210
sele0211 sele0303 sele0405 sele0406 sele0409 sele0411 sele0509 sele0603 sele0604 sele0606 sele0607
sele0609 sele0612 sele0704
"""
TEST_RECORDS = _TEST.split()
TRAIN_RECORDS = _TRAIN.split()

SUGGESTIONS = TABLE_2 | {"leak_rate": 0.2, "washout": 0, "repeats": 1, "compare": ["qtdb_iir"]}


@register.task(
    "denoise_qtdb",
    suggests=SUGGESTIONS,
    metrics=("ssd", "mad", "prd", "cosine", "nrmse", "rmse"),
    delay=16,
    recorded=True,
)
def load_qtdb_dataset(
    data_dir: str | None,
    *,
    noise_version: Annotated[int, Range(1, 2)] = 1,
    train_records: Annotated[int, Range(1, len(TRAIN_RECORDS))] = len(TRAIN_RECORDS),
    test_records: Annotated[int, Range(1, len(TEST_RECORDS))] = len(TEST_RECORDS),
) -> Dataset:
    """Remove baseline wander from single heartbeats, a published benchmark.

    Published figures are the mean of both versions of the noise.

    Parameters
    ----------
    noise_version : int
        1 trains on the first half of the noise's first channel, and tests on the second half of its
        second. 2 swaps the channels.
    """
    noise, _ = read_record("nstdb", "bw", data_dir)
    rng = np.random.default_rng(noise_version)
    half = len(noise) // 2
    train_noise = noise[:half, noise_version - 1]
    test_noise = noise[half:, 2 - noise_version]

    def read_all_beats(records: list[str]) -> Array:
        return np.concatenate([read_beats(record, data_dir) for record in records])

    beats = read_all_beats(TEST_RECORDS[:test_records])
    consecutive = test_noise[: len(test_noise) // WINDOW * WINDOW]
    test = _add_noise(beats, np.resize(consecutive, beats.shape), rng)

    # The protocol permits augmentation: training noise has random offsets, signs and directions.
    beats = read_all_beats(TRAIN_RECORDS[:train_records])
    windows = np.lib.stride_tricks.sliding_window_view(train_noise, WINDOW)
    noise_windows = windows[rng.integers(len(windows), size=len(beats))]
    noise_windows *= rng.choice([-1, 1], (len(beats), 1))
    noise_windows[::2] = noise_windows[::2, ::-1]
    train = _add_noise(beats, noise_windows, rng)
    return Dataset(
        train, test, outputs=("ecg",), step=1 / RATE, time_label="time (s)", trace_steps=WINDOW
    )


def read_beats(record: str, data_dir: str | None) -> Array:
    """Return the first lead's beats in shape (beats, 512), each cut 40 ms before a P wave."""
    signals, rate = read_record("qtdb", record, data_dir)
    indices, symbols = read_annotations("qtdb", record, "pu1", data_dir)
    onsets = indices[symbols == "("]
    normal_beats = indices[symbols == "N"]
    cuts = onsets[np.searchsorted(onsets, indices[symbols == "p"]) - 1] - round(0.04 * rate)
    up, down = RATE // 10, round(rate) // 10
    taps = firwin(20 * up + 1, 1 / up, window=("kaiser", 5.0))  # resample_poly's default filter
    beats = []
    for start, stop in pairwise(cuts):
        length = -(-(stop - start) * up // down)
        has_multiple_beats = np.count_nonzero((normal_beats > start) & (normal_beats < stop)) > 1
        if start < 0 or has_multiple_beats or not 2 < length <= WINDOW - FIRST_SAMPLE:
            continue
        segment = signals[start:stop, 0]
        mirrored = resample_poly(
            np.r_[segment[::-1], segment, segment[::-1]], up, down, window=taps
        )
        beat = mirrored[length - 1 : 2 * length - 1]
        beats.append(np.zeros(WINDOW))
        beats[-1][FIRST_SAMPLE : FIRST_SAMPLE + length] = beat - (beat[0] + beat[-1]) / 2
    return np.reshape(beats, (-1, WINDOW))


def _add_noise(beats: Array, noise: Array, rng: Generator) -> SequenceDataset:
    """Add `noise`, scaled to 0.20 to 1.99 times each beat's range. `noise` is overwritten."""
    gains = rng.integers(20, 200, len(beats)) / 100
    noise *= (gains * np.ptp(beats, axis=1) / np.ptp(noise, axis=1))[:, None]
    noise += beats
    return SequenceDataset(list(noise[..., None]), list(beats[..., None]))
