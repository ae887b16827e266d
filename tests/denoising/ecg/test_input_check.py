"""Other signals are rejected, and arrhythmias and very noisy ECGs are not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cesn_runner import UserError
from cesn_runner.denoising.ecg.input_check import find_rejection_reason
from cesn_runner.io import ReadOptions, read
from tests.denoising.ecg.signals import make_ecg, make_oscillation, make_power_law_noise

RATE = 250
TIME, ECG = make_ecg(RATE)
PRESSURE = 80 + 40 * np.exp(3 * np.cos(2 * np.pi * 1.2 * TIME) - 3)
EEG = make_power_law_noise(len(TIME), exponent=1.6) + 0.3 * make_oscillation(TIME, 10)


@pytest.mark.parametrize(
    ("signal", "reason"),
    [(PRESSURE, "blood pressure"), (EEG, "EEG")],
)
def test_other_signals_are_rejected_unless_mismatch_is_ignore(denoiser, signal, reason):
    with pytest.raises(UserError, match=f"channel 1 is not an ECG: .*{reason}"):
        denoiser.predict(np.column_stack([ECG, signal]), rate=RATE)
    assert np.isfinite(denoiser.predict(signal[:500], rate=RATE, mismatch="ignore")).all()


@given(st.floats(-9, 40), st.floats(0, 2), st.floats(0.6, 3), st.integers(0, 99))
@settings(max_examples=15)
def test_an_ecg_is_accepted_at_any_heart_rate_and_noise(snr_db, exponent, speed, seed):
    noise = ECG.std() * 10 ** (-snr_db / 20) * make_power_law_noise(len(TIME), exponent, seed)
    assert find_rejection_reason(ECG + noise, RATE * speed, "mV") is None


@pytest.mark.parametrize("frequency", [2.5, 4, 7])
@pytest.mark.parametrize("noise_amplitude", [0, 0.7])
def test_fibrillation_without_any_beat_is_accepted(frequency, noise_amplitude):
    signal = make_oscillation(TIME, frequency) + noise_amplitude * make_power_law_noise(len(TIME))
    assert find_rejection_reason(signal, RATE, "") is None


@pytest.mark.parametrize(
    ("path", "column", "is_ecg"),
    [
        ("biosignals/eeg_eyes_closed.txt", None, False),
        ("wfdb/03700181.hea", "ABP", False),
        ("wfdb/3234460_0018.hea", "V", True),
        ("cudb/cu07.hea", None, True),
    ],
)
def test_real_recordings_are_classified_without_their_units(real_data, path, column, is_ecg):
    recording = read(real_data / path, column, ReadOptions(gaps="interpolate"))
    assert (find_rejection_reason(recording.samples[:, 0], recording.rate, "") is None) == is_ecg


def test_coarsely_quantized_pressure_is_rejected():
    delays = TIME % 0.8
    pressure = np.round(80 + 40 * (delays / 0.15) ** 3 * np.exp(3 - delays / 0.05))
    assert "pulse shape" in find_rejection_reason(pressure, RATE, "")
    assert find_rejection_reason(ECG + 90, RATE, "") is None


@pytest.mark.parametrize(
    ("name", "is_ecg"),
    [("EEG Fpz-Cz", False), ("SpO2", False), ("heart", True), ("ECG (EMG input)", True)],
)
def test_the_name_of_another_signal_rejects_a_channel(name, is_ecg):
    assert (find_rejection_reason(ECG, RATE, "mV", name) is None) == is_ecg


def test_audio_is_rejected():
    tone = np.sin(np.arange(16_000) / 3) * np.hanning(16_000)
    assert "no power" in find_rejection_reason(tone, 8000, "")


def test_a_smooth_episode_of_recorded_flutter_is_accepted(real_data):
    recording = read(real_data / "cudb" / "cu04.hea", None, ReadOptions(gaps="interpolate"))
    assert find_rejection_reason(recording.samples[244 * 250 : 345 * 250, 0], 250, "mV") is None
