"""Score `denoise`: the figures in docs/blind-denoising.md.

Set CESN_DATA_DIR to a directory with the recordings that this script and blind_cases.py name.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from blind_cases import NOISE_KINDS, SIGNAL_KINDS, load_noise, load_recording, make_case
from blind_peers import PEERS, apply_hampel_filter
from joblib import Memory
from scipy import signal as sp
from scipy.ndimage import uniform_filter1d
from scipy.stats import gmean

from cesn_runner import denoise
from cesn_runner.denoising.blind import mixture
from cesn_runner.denoising.blind.spikes import find_spikes
from cesn_runner.tasks.qtdb import TEST_RECORDS

INTERVAL_LENGTH = 1000
EEG_BANDS = {"alpha": (8, 13), "beta": (13, 30)}  # Hz
ECG_BANDS = {"to 2 Hz": (0, 2), "2 to 45 Hz": (2, 45), "above": (45, np.inf)}


def compute_rms(values):
    return float(np.sqrt(np.mean(values**2)))


def compute_best_peer_error(clean, noisy):
    return min(compute_rms(peer(noisy) - clean) for peer in PEERS)


def compute_worst_interval_ratio(errors, noise):
    """Return the largest ratio of the output's error to the input's, over all intervals."""
    length = min(INTERVAL_LENGTH, len(errors))
    ratios = uniform_filter1d(errors**2, length) / uniform_filter1d(noise**2, length).clip(1e-12)
    return float(np.sqrt(ratios[length // 2 : len(errors) - (length - 1) // 2].max()))


def score_case(signal_name, noise_name, options, get_peer_error):
    clean, noisy, noise_sample = make_case(signal_name, noise_name, options.samples, options.seed)
    group = NOISE_KINDS[noise_name].group
    cleaned, (report,) = denoise(noisy, n_jobs=1, return_report=True)
    error = compute_rms(cleaned - clean)
    row = {"signal": signal_name, "noise": noise_name, "group": group, "error": error}
    if group == "none":
        return row
    peer_error = get_peer_error(clean, apply_hampel_filter(noisy) if group == "spikes" else noisy)
    row["ratio"] = error / peer_error
    row["interval"] = compute_worst_interval_ratio(cleaned - clean, noisy - clean)
    row["reported"] = report.least_error / error
    if group in ("colored", "recorded"):
        cleaned, (report,) = denoise(noisy, noise=noise_sample, n_jobs=1, return_report=True)
        row["ratio_with_sample"] = compute_rms(cleaned - clean) / peer_error
        row["reported_with_sample"] = report.error_left / compute_rms(cleaned - clean)
    return row


def score_peers(options):
    """Compare the error with that of the best classical denoiser in each case."""
    get_peer_error = Memory(options.cache, verbose=0).cache(compute_best_peer_error)
    rows = []
    for noise_name, noise_kind in NOISE_KINDS.items():
        if not options.noises or {noise_name, noise_kind.group} & set(options.noises):
            for signal_name in options.signals or SIGNAL_KINDS:
                rows.append(score_case(signal_name, noise_name, options, get_peer_error))
    columns = ["signal", "noise", "group", "error", "ratio", "interval", "reported"]
    cases = pd.DataFrame(rows, columns=[*columns, "ratio_with_sample", "reported_with_sample"])
    if options.cases:
        print(cases.round(4).to_string(index=False))
    print(f"largest change of a clean signal: {cases.error[cases.group == 'none'].max():.3f}")
    groups = cases[cases.group != "none"].groupby("group", sort=False)
    return groups.agg(
        cases=("ratio", "size"),
        over_best_peer=("ratio", gmean),
        worst=("ratio", "max"),
        with_noise_sample=("ratio_with_sample", gmean),
        worst_interval=("interval", "max"),
        reported_over_true_error=("reported", "median"),
        reported_with_noise_sample=("reported_with_sample", "median"),
    )


def add_recorded_noise(clean, rng):
    """Add muscle noise at 0.3 of the standard deviation, and baseline wander and hum at 1."""
    noisy = clean + clean.std() * np.sqrt(2) * np.sin(2 * np.pi * 50 / 500 * np.arange(len(clean)))
    for name, level in ("nstdb/ma", 0.3), ("nstdb/bw", 1):
        noise = sp.resample_poly(load_noise(name, len(clean), rng), 500, 360, padtype="line")
        noise = noise[: len(clean)]
        noisy += level * clean.std() * (noise - noise.mean()) / noise.std()
    return noisy


def score_ecg_id(options):
    """Score against ECG-ID's filtered channel: the raw one, and the filtered one plus noise."""
    rng = np.random.default_rng(options.seed)
    band_pass = sp.butter(2, [0.5, 40], "bandpass", fs=500, output="sos")
    methods = {
        "none": lambda x: x,
        "notch and band-pass": lambda x: sp.sosfiltfilt(
            band_pass, sp.filtfilt(*sp.iirnotch(50, 30, 500), x)
        ),
        "denoise": lambda x: denoise(x, rate=500, remove=["hum", "drift"], n_jobs=1),
    }
    rows = []
    for person in range(options.persons[0], options.persons[1] + 1):
        raw, reference = (load_recording(f"ecgiddb/Person_{person:02}/rec_1", k) for k in (0, 1))
        inputs = {"raw": raw, "added noise": add_recorded_noise(reference, rng)}
        for input_name, method in product(inputs, methods):
            errors = (methods[method](inputs[input_name]) - reference) / reference.std()
            frequencies, power = sp.periodogram(errors, 500, detrend=False, scaling="spectrum")
            row = {"input": input_name, "method": method, "error": compute_rms(errors)}
            for name, (low, high) in ECG_BANDS.items():
                row[name] = np.sqrt(power[(frequencies >= low) & (frequencies < high)].sum())
            rows.append(row)
    return pd.DataFrame(rows).groupby(["input", "method"], sort=False).agg(["median", "mean"])


def score_short_ecgs(options):
    """Count the excerpts in which a peak of over a fifth of the range is detected as a spike."""
    rng = np.random.default_rng(options.seed)
    rows = []
    for record, column, rate in product(TEST_RECORDS, (0, 1), (100, 128)):
        lead = sp.resample_poly(load_recording(f"qtdb/{record}", column), rate, 250, padtype="line")
        for length, level, _ in product((120, 250, 500, 1000), (0, 0.05, 0.2), range(3)):
            clean = lead[rng.integers(len(lead) - length) :][:length]
            clean = clean - np.median(clean)
            noisy = clean + level * clean.std() * rng.normal(size=length)
            is_spike, _ = find_spikes(noisy, np.zeros(length, bool))
            is_lost = np.any(is_spike & (np.abs(clean) > np.ptp(clean) / 5))
            rows.append({"samples": length, "lost": is_lost})
    return pd.DataFrame(rows).groupby("samples").lost.agg(["sum", "size"])


def compute_retained_power(eeg, rate, interval_length, is_rate_known=True):
    """Return the lowest fraction of each band's power that any interval retains."""
    cleaned = denoise(eeg, rate=rate if is_rate_known else None, n_jobs=1)
    frequencies, power = sp.welch(np.reshape([eeg, cleaned], (2, -1, interval_length)), rate)
    fractions = {}
    for name, (low, high) in EEG_BANDS.items():
        before, after = power[..., (frequencies >= low) & (frequencies < high)].sum(axis=-1)
        fractions[name] = np.min(after / before)
    return fractions


def score_eeg(options):
    """Report the lowest fraction of band power that any interval of an EEG retains."""
    eeg = load_recording("biosignals/eeg_eyes_closed.txt")
    blinking = [load_recording("exports/openbci_eeg.txt", f"EXG Channel {k}") for k in range(8)]
    rows = []
    for is_rate_known in True, False:
        for start, stop in [(0, 120), (0, 300), *((k, k + 60) for k in range(0, 300, 60))]:
            row = compute_retained_power(eeg[125 * start : 125 * stop], 125, 2500, is_rate_known)
            rows.append({"recording": "closed eyes", "rate known": is_rate_known} | row)
        for channel in blinking:
            row = compute_retained_power(channel, 250, 500, is_rate_known)
            rows.append({"recording": "blinks and drift", "rate known": is_rate_known} | row)
    return pd.DataFrame(rows).groupby(["recording", "rate known"]).min()


def score_quantized(options):
    """Report the output's error over the input's for 8-bit traces, by the noise in steps."""
    rng = np.random.default_rng(options.seed)
    rows = []
    for name, noise_std in product(("Blocks", "HeaviSine", "Doppler", "waves"), (0.1, 0.25, 0.5)):
        clean = make_case(name, "none", seed=options.seed)[0]
        clean *= 200 / np.ptp(clean)
        trace = np.round(clean + noise_std * rng.normal(size=len(clean)))
        ratio = compute_rms(denoise(trace, n_jobs=1) - clean) / compute_rms(trace - clean)
        rows.append({"signal": name, "noise": noise_std, "ratio": ratio})
    return pd.DataFrame(rows).pivot(index="signal", columns="noise", values="ratio")


def score_channels(options):
    """Compare denoising two ECG leads together and separately, and beside a silent channel."""
    rng = np.random.default_rng(options.seed)
    leads = np.column_stack([load_recording("mitdb/119", column)[:8000] for column in (0, 1)])
    rows = {}
    for shared_fraction in (0, 0.5, 1):
        noise = np.sqrt(shared_fraction) * rng.normal(size=(len(leads), 1))
        noise = noise + np.sqrt(1 - shared_fraction) * rng.normal(size=leads.shape)
        noisy = leads + 0.1 * noise
        separate = np.column_stack([denoise(lead, n_jobs=1) for lead in noisy.T])
        rows[f"shared fraction of the noise {shared_fraction}"] = {
            "together": compute_rms(denoise(noisy, n_jobs=1) - leads),
            "separate": compute_rms(separate - leads),
        }
    cleaned = denoise(np.column_stack([noisy[:, 0], np.zeros(len(leads))]), n_jobs=1)
    rows["beside a silent channel"] = {
        "together": compute_rms(cleaned[:, 0] - leads[:, 0]),
        "separate": compute_rms(separate[:, 0] - leads[:, 0]),
    }
    rows["the silent channel"] = {"together": compute_rms(cleaned[:, 1]), "separate": 0.0}
    return pd.DataFrame(rows).T


SUITES = {
    "peers": score_peers,
    "eeg": score_eeg,
    "quantized": score_quantized,
    "channels": score_channels,
    "ecg-id": score_ecg_id,
    "short-ecgs": score_short_ecgs,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="by default all")
    parser.add_argument("--seed", type=int, default=7, help="the design used 0 and 2")
    parser.add_argument("--signals", nargs="+", choices=SIGNAL_KINDS, help="by default all")
    parser.add_argument("--noises", nargs="+", help="names or groups; by default all")
    parser.add_argument("--samples", type=int, help="by default each signal's usual length")
    parser.add_argument("--cache", help="a directory in which to cache the peers' errors")
    parser.add_argument("--cases", action="store_true", help="print every case of the peers suite")
    parser.add_argument("--without", choices=["denoise_with_reservoir", "average_similar_windows"])
    parser.add_argument(
        "--persons", type=int, nargs=2, default=(36, 70), help="of ECG-ID; the design used 1 35"
    )
    options = parser.parse_args()
    if options.without:
        setattr(mixture, options.without, lambda copies, *_: copies)
    for name in options.suites or SUITES:
        print(f"\n{name}: {SUITES[name].__doc__}")
        print(SUITES[name](options).round(3).to_string())


if __name__ == "__main__":
    main()
