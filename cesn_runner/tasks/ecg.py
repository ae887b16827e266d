"""Tasks on recorded electrocardiograms."""

from __future__ import annotations

from typing import Annotated, Literal

lazy import numpy as np
lazy from scipy.signal import butter, sosfiltfilt

from cesn_runner import register
from cesn_runner.registry.parameters import Range
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.dataset import Dataset, Decibels, Steps
from cesn_runner.tasks.physionet import read_record
from cesn_runner.tasks.suggestions import TABLE_2
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

FIRST_TEST_PERSON = 51
STRESS_RECORD = 119
SUGGESTIONS = TABLE_2 | {"leak_rate": 0.2, "washout": 500}


# ECG-ID's target had its drift removed by a decimated wavelet transform of 9 levels.
@register.task("denoise_ecg", suggests=SUGGESTIONS | {"period": 2**9}, delay=16, recorded=True)
def load_ecg_id_dataset(
    data_dir: str | None,
    *,
    train_records: Annotated[int, Range(1, 50)] = 50,
    test_records: Annotated[int, Range(1, 40)] = 20,
) -> Dataset:
    """Clean raw ECG-ID recordings.

    Section 3.5.3.3: from the raw channel to the filtered channel, with one record per person.

    Parameters
    ----------
    train_records, test_records : int
        The numbers of recordings, one for each person.
    """

    def read_people(first: int, count: int) -> tuple[SequenceDataset, float]:
        names = [f"Person_{person:02}/rec_1" for person in range(first, first + count)]
        records = [read_record("ecgiddb", name, data_dir) for name in names]
        raw = [signals[:, [0]] for signals, _ in records]
        filtered = [signals[:, [1]] for signals, _ in records]
        return SequenceDataset(raw, filtered), records[0][1]

    train, rate = read_people(1, train_records)
    test, _ = read_people(FIRST_TEST_PERSON, test_records)
    return _make_ecg_dataset(train, test, rate)


@register.task("denoise_ecg_stress", suggests=SUGGESTIONS, delay=16, recorded=True, version=2)
def load_noise_stress_dataset(
    data_dir: str | None,
    *,
    train_steps: Steps = 200_000,
    test_steps: Steps = 100_000,
    noise: Literal["em", "ma", "bw"] = "em",
    snr_db: Decibels = 0.0,
    test_record: Annotated[int | None, Range(100, 234)] = None,
) -> Dataset:
    """Remove recorded electrode or muscle noise from an ECG.

    Parameters
    ----------
    noise : {"em", "ma", "bw"}
        `em` is electrode motion, `ma` muscle artifact and `bw` baseline wander.
    snr_db : float
        The ratio of the noiseless input's variance to the noise's, in dB.
    test_record : int, optional
        Another MIT-BIH record to test on, such as 118. Training uses record 119.
    """
    noise_record, rate = read_record("nstdb", noise, data_dir)
    length = train_steps + test_steps
    if length > len(noise_record):
        raise UserError(
            f"task.train_steps + task.test_steps is {length:,}, "
            f"but must be at most {len(noise_record):,}"
        )
    centered_noise = noise_record[:length, :1] - noise_record[:length, 0].mean()

    def add_noise(record: int, span: slice) -> SequenceDataset:
        lead = read_record("mitdb", str(record), data_dir)[0][:, 0]
        high_pass = butter(2, 0.5, "highpass", fs=rate, output="sos")
        clean: Array = sosfiltfilt(high_pass, lead)[:length, None]
        gain = np.sqrt(clean.var() / centered_noise.var() / 10 ** (snr_db / 10))
        return SequenceDataset([(clean + gain * centered_noise)[span]], [clean[span].copy()])

    train = add_noise(STRESS_RECORD, slice(train_steps))
    test_record = test_record or STRESS_RECORD
    history = add_noise(test_record, slice(train_steps))
    test = add_noise(test_record, slice(train_steps, None)).prepend_history(history)
    return _make_ecg_dataset(train, test, rate)


def _make_ecg_dataset(train: SequenceDataset, test: SequenceDataset, rate: float) -> Dataset:
    return Dataset(
        train,
        test,
        outputs=("ecg",),
        step=1 / rate,
        time_label="time (s)",
        trace_steps=round(4 * rate),
    )
