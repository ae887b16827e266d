"""Compare the ECG model with a band-pass and NeuroKit2. Requires ``pip install neurokit2``.

    python -m scripts.score_ecg_model [report|design] [SCORE ...]

The people and noise of the report set, the default, were used neither for training nor to choose
any setting. Use the design set to develop the model. A SCORE is the name of a `score_` method of
`Benchmark` without that prefix; by default all are run.
"""

import sys
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product

import neurokit2
import numpy as np
import pandas as pd
from scipy.signal import butter, detrend, resample_poly, sosfiltfilt

from cesn_runner import load
from cesn_runner.tasks.physionet import read_annotations, read_record
from cesn_runner.tasks.qtdb import RATE, TEST_RECORDS, TRAIN_RECORDS
from scripts.train_ecg_model import detect_r_peaks, read_leads, remove_drift, simulate_hum
from tests.denoising.ecg.signals import make_power_law_noise

EXCERPT = slice(300 * RATE, 340 * RATE)  # of each QT record
MITDB_SEGMENTS = slice(100 * RATE, 500 * RATE), slice(1000 * RATE, 1400 * RATE)
CUDB_RATE = 250
BEAT_SYMBOLS = list("NLRAaJSVFejE/fQ")
FIDELITY_NOISES = "none", "em", "ma"
FIDELITY_SNR_DB = 6


@dataclass(frozen=True)
class Split:
    qtdb: list[str]
    cudb: list[str]
    mitdb: list[str]
    atrial_fibrillation: dict[str, tuple[int, int]]  # an annotated episode, in seconds
    noise_quarter: int  # of each noise record; the network trained on quarters 0 and 1


SPLITS = {
    "design": Split(
        qtdb=TRAIN_RECORDS[5::11],
        cudb=[f"cu{number:02}" for number in (*range(1, 21, 2), 4, 6)],
        mitdb=["118", "119", "214", "221"],
        atrial_fibrillation={"221": (140, 260)},
        noise_quarter=2,
    ),
    "report": Split(
        qtdb=TEST_RECORDS,
        cudb=[f"cu{number:02}" for number in (2, *range(8, 21, 2))],
        mitdb=["217", "222", "228"],
        atrial_fibrillation={"217": (974, 1024), "222": (1010, 1036)},
        noise_quarter=3,
    ),
}


def apply_bandpass(signal, rate, band=(0.67, 40)):
    return sosfiltfilt(butter(2, band, "bandpass", fs=rate, output="sos"), signal)


DENOISER = load("ecg")
# The denoiser runs with its default settings, so a false rejection would stop this script.
METHODS = {
    "load=ecg": lambda signal, rate: DENOISER.predict(signal, rate=rate),
    "band-pass": apply_bandpass,
    "NeuroKit2": lambda signal, rate: neurokit2.ecg_clean(signal, rate),
}


def apply_methods(signal, rate=RATE):
    """Return one row for each method."""
    return np.array([method(signal, rate) for method in METHODS.values()])


@cache
def read_noise(kind):
    return read_record("nstdb", kind, None)[0].T


def compute_nrmse(estimates, clean):
    return np.sqrt(np.mean((estimates - clean) ** 2, axis=-1)) / clean.std(axis=-1)


def compute_retention(estimates, clean):
    """Return the regression coefficient of each estimate on `clean`, apart from their levels."""
    centered = clean - clean.mean()
    return estimates @ centered / (centered @ centered)


def compute_beat_retentions(estimates, raw, peaks):
    """Score each beat from 100 ms before its peak to 150 ms after it."""
    clean = remove_drift(raw)
    beats = [slice(peak - 36, peak + 54) for peak in peaks]
    return [compute_retention(estimates[:, beat], clean[beat]) for beat in beats]


class Benchmark:
    """Each `score_` method yields rows of a label and one value per method."""

    def __init__(self, split):
        self.split = split
        self.rng = np.random.default_rng(0)
        self.raw_excerpts = [read_leads("qtdb", record)[:, EXCERPT] for record in split.qtdb]
        self.excerpts = [remove_drift(leads) for leads in self.raw_excerpts]

    def draw_noise(self, kind, sample_count):
        """Return a random segment of both channels of a noise record, each with unit variance."""
        quarter = np.array_split(read_noise(kind), 4, axis=1)[self.split.noise_quarter]
        start = self.rng.integers(quarter.shape[1] - sample_count + 1)
        noise = detrend(quarter[:, start : start + sample_count], type="constant")
        return self.rng.permutation(noise / noise.std(axis=1, keepdims=True))

    def add_noise(self, raw, kind, snr_db=FIDELITY_SNR_DB, rate=RATE):
        """Return the recording as it is for "none", and otherwise with noise instead of drift."""
        if kind == "none":
            return raw
        clean = remove_drift(raw, rate)
        if kind == "gaussian":
            noise = make_power_law_noise(len(raw), seed=self.rng)
        else:
            noise = self.draw_noise(kind, -(-len(raw) * RATE // rate))[0]
            noise = resample_poly(noise, rate, RATE)[: len(raw)]
        return clean + clean.std() * 10 ** (-snr_db / 20) * noise

    def score_noise_removal(self):
        raw_leads = np.concatenate(self.raw_excerpts)

        def compute_mean_error(kind, rate=RATE, seconds=40):
            errors = []
            for raw in resample_poly(raw_leads[:, : seconds * RATE], rate, RATE, axis=1):
                clean = remove_drift(raw, rate)
                if kind == "hum":
                    hum = simulate_hum(self.rng.choice([50, 60]), len(clean), self.rng)
                    noisy = clean + 10 * clean.std() * hum / hum.std()
                else:
                    noisy = clean if kind == "none" else self.add_noise(raw, kind, 0, rate)
                errors.append(compute_nrmse(apply_methods(noisy, rate), clean))
            return np.mean(errors, axis=0)

        for kind in "em", "ma", "bw", "hum", "none":
            yield f"NRMSE, {kind}", compute_mean_error(kind)
        for rate in 100, 2000:
            yield f"NRMSE, ma at {rate} Hz", compute_mean_error("ma", rate)
        yield "NRMSE, ma, 10 s", compute_mean_error("ma", seconds=10)

    def score_processing_steps(self):
        """Compare two leads together, one at a time, and the network without the noise limit."""
        for kind in "em", "ma":
            errors = []
            for clean in self.excerpts:
                noise = self.draw_noise(kind, clean.shape[1])
                noisy = clean + clean.std(axis=1, keepdims=True) * noise
                estimates = {
                    "two leads together": DENOISER.predict(noisy.T, rate=RATE).T,
                    "one lead at a time": DENOISER.predict(list(noisy), rate=RATE),
                    "network alone": DENOISER.network.predict(list(noisy), rate=RATE),
                    "band-pass": apply_bandpass(noisy, RATE),
                }
                errors.append(compute_nrmse(np.array(list(estimates.values())), clean).mean(axis=1))
            for label, error in zip(estimates, np.mean(errors, axis=0), strict=True):
                yield f"NRMSE, {label}, {kind}", [error]

    def score_ventricular_fibrillation(self):
        """An episode's score is the median over 2 s windows, since the records have artifacts."""
        scores = {kind: [] for kind in FIDELITY_NOISES}
        lead_in = 10 * RATE
        for record in self.split.cudb:
            lead = read_leads("cudb", record)[0]
            indices, symbols = read_annotations("cudb", record, "atr", None)
            indices = indices * RATE // CUDB_RATE
            stops = [*indices[symbols == "]"], len(lead)]
            for start, stop in zip(indices[symbols == "["], stops, strict=False):
                raw = lead[start - lead_in : stop]
                clean = remove_drift(raw)
                windows = [slice(*ends) for ends in pairwise(range(lead_in, len(raw), 2 * RATE))]
                for kind, values in scores.items():
                    estimates = apply_methods(self.add_noise(raw, kind))
                    retentions = [compute_retention(estimates[:, w], clean[w]) for w in windows]
                    values.append(np.median(retentions, axis=0))
        for kind, values in scores.items():
            yield f"VF, worst of {len(values)} episodes, {kind}", np.min(values, axis=0)

    def score_atrial_fibrillation(self):
        """Score 4 to 10 Hz in lead V1, from 390 ms after each R peak to 60 ms before the next."""
        for record, seconds in self.split.atrial_fibrillation.items():
            start, stop = RATE * np.array(seconds)
            raw = read_leads("mitdb", record)[1, start:stop]
            peaks, _ = read_beats(record, slice(start, stop))
            gaps = [slice(a + 140, b - 22) for a, b in pairwise(peaks) if b - a > 200]

            def extract_waves(signals, gaps=gaps):
                joined = np.concatenate([detrend(signals[..., gap]) for gap in gaps], axis=-1)
                return apply_bandpass(joined, RATE, (4, 10))

            for kind in FIDELITY_NOISES:
                waves = extract_waves(apply_methods(self.add_noise(raw, kind)))
                yield f"AF waves of {record}, {kind}", compute_retention(waves, extract_waves(raw))

    def iter_mitdb_segments(self, lead_count):
        """Yield a segment of one lead, and the indices and symbols of its beats."""
        for record in self.split.mitdb:
            for lead in read_leads("mitdb", record)[:lead_count]:
                for segment in MITDB_SEGMENTS:
                    yield lead[segment], *read_beats(record, segment)

    def score_ventricular_beats(self):
        for kind in FIDELITY_NOISES:
            retentions = []
            for raw, peaks, symbols in self.iter_mitdb_segments(lead_count=2):
                if "V" in symbols:
                    estimates = apply_methods(self.add_noise(raw, kind))
                    retentions += compute_beat_retentions(estimates, raw, peaks[symbols == "V"])
            label = f"first percentile of {len(retentions)} ventricular beats, {kind}"
            yield label, np.quantile(retentions, 0.01, axis=0)

    def score_ventricular_beats_of_two_leads(self):
        """The same under electrode motion, with the two leads cleaned together."""
        retentions = []
        for record, segment in product(self.split.mitdb, MITDB_SEGMENTS):
            peaks, symbols = read_beats(record, segment)
            if "V" in symbols:
                leads = read_leads("mitdb", record)[:, segment]
                noisy = np.array([self.add_noise(raw, "em") for raw in leads])
                outputs = DENOISER.predict(noisy.T, rate=RATE).T, apply_bandpass(noisy, RATE)
                for estimates, raw in zip(np.stack(outputs, axis=1), leads, strict=True):
                    retentions += compute_beat_retentions(estimates, raw, peaks[symbols == "V"])
        yield "the same, two leads together, em", np.quantile(retentions, 0.01, axis=0)

    def score_st_shift(self):
        """Add 0.1 mV from 80 to 220 ms after five R peaks, and read it at 140 ms."""
        plateau = np.r_[np.zeros(18), 0.1 * np.convolve(np.ones(62), np.hanning(13) / 6)]
        for kind in *FIDELITY_NOISES, "gaussian":
            retentions = []
            for raw, _ in self.raw_excerpts:
                peaks = detect_r_peaks(raw)
                peaks = peaks[len(peaks) // 2 - 2 :][:5]
                shift = np.zeros(len(raw))
                for peak in peaks:
                    shift[peak : peak + len(plateau)] += plateau
                noisy = self.add_noise(raw, kind)
                change = apply_methods(noisy + shift) - apply_methods(noisy)
                retentions.append(np.mean(change[:, peaks + 50] - change[:, peaks - 29], 1) / 0.1)
            yield f"ST shift of five beats, {kind}", np.mean(retentions, axis=0)

    def score_r_waves(self):
        """Play each excerpt at several speeds. Score the samples near its largest amplitude."""
        for speed, rate in (1, 100), (1, 2000), (3, 360), (8, 1000):
            for kind in FIDELITY_NOISES:
                retentions = []
                for leads in self.excerpts:
                    raw = resample_poly(leads[0], rate, RATE * speed)
                    is_peak = np.abs(raw) > 0.7 * np.quantile(np.abs(raw), 0.998)
                    estimates = apply_methods(self.add_noise(raw, kind, rate=rate), rate)
                    retentions.append(
                        estimates[:, is_peak] @ raw[is_peak] / np.sum(raw[is_peak] ** 2)
                    )
                label = f"R waves, worst person, speed {speed} at {rate} Hz, {kind}"
                yield label, np.min(retentions, axis=0)

    def score_pacing_spikes(self):
        """Add a pulse as high as the signal's range, 100 ms before each R peak."""
        for rate, width in (125, 1), (2000, 2):
            for kind in FIDELITY_NOISES:
                retentions = []
                for leads in self.excerpts:
                    lead = leads[0, : 20 * RATE]
                    raw = resample_poly(lead, rate, RATE)
                    indices = (detect_r_peaks(lead) - 36) * rate // RATE
                    noisy = self.add_noise(raw, kind, rate=rate)
                    paced = noisy.copy()
                    paced[indices[:, None] + np.arange(width)] += np.ptp(raw)
                    change = apply_methods(paced, rate) - apply_methods(noisy, rate)
                    retentions.append(change[:, indices].mean(axis=1) / np.ptp(raw))
                yield f"pacing spikes, worst person, {rate} Hz, {kind}", np.min(retentions, axis=0)

    def score_qrs_detection(self):
        """Run NeuroKit2's default detector on each method's output, with a tolerance of 150 ms."""
        for kind in FIDELITY_NOISES:
            match_counts = np.zeros(len(METHODS))
            total_counts = np.zeros(len(METHODS))
            for raw, peaks, _ in self.iter_mitdb_segments(lead_count=1):
                for index, estimate in enumerate(apply_methods(self.add_noise(raw, kind, 0))):
                    detected = neurokit2.ecg_findpeaks(estimate, RATE)["ECG_R_Peaks"]
                    detected = detected[(detected > RATE) & (detected < len(raw) - RATE)]
                    distances = np.abs(peaks[:, None] - detected).min(axis=1)
                    match_counts[index] += np.sum(distances <= 0.15 * RATE)
                    total_counts[index] += len(peaks) + len(detected)
            yield f"QRS detection F1, {kind}", 2 * match_counts / total_counts


def read_beats(record, segment):
    """Return the indices and symbols of the beats over a second from the ends of `segment`."""
    indices, symbols = read_annotations("mitdb", record, "atr", None)
    is_inside = (indices > segment.start + RATE) & (indices < segment.stop - RATE)
    is_selected = is_inside & np.isin(symbols, BEAT_SYMBOLS)
    return indices[is_selected] - segment.start, symbols[is_selected]


def main():
    split_name, *score_names = sys.argv[1:] or ["report"]
    benchmark = Benchmark(SPLITS[split_name])
    all_names = [name for name in vars(Benchmark) if name.startswith("score_")]
    for name in [f"score_{name}" for name in score_names] or all_names:
        benchmark.rng = np.random.default_rng(0)  # so that a score can be rerun alone
        rows = {
            label: dict(zip(METHODS, values, strict=False))
            for label, values in getattr(benchmark, name)()
        }
        print(pd.DataFrame(rows).T.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
