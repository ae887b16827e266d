"""Read each input file, process its recordings, and write the result and its plot."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cesn_runner.io import (
    ReadOptions,
    Recording,
    check_format,
    check_writable,
    find_files,
    read_recordings,
    write_recordings,
)
from cesn_runner.io.edf import EDF_SUFFIXES
from cesn_runner.io.paths import ProtectedFiles, to_printable
from cesn_runner.io.units import split_unit
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError
from cesn_runner.utils.progress import show_progress
from cesn_runner.workflows.recordings.batch_result import BatchResult, FileResult
from cesn_runner.workflows.recordings.manifest import Manifest, ManifestEntry
from cesn_runner.workflows.recordings.output_paths import (
    choose_output_paths,
    choose_plot_path,
    get_output_directory,
)
from cesn_runner.workflows.recordings.settings import OutputSettings
lazy from cesn_runner.report.before_after import write_before_after

logger = logging.getLogger(__name__)

MAX_SUMMARY_SAMPLES = 1_000_000

type _Pair = tuple[Recording, Recording]  # An input and its output.


def process_files(
    settings: OutputSettings,
    process_recording: Callable[[Recording], Recording],
    dependency_paths: Iterable[Path] = (),
    default_columns: Sequence[str] = (),
) -> BatchResult:
    """Apply `process_recording` to every recording in `settings.input`, and write the results.

    All output paths are checked before any work. With several inputs, a file that fails is
    logged and does not stop the others. With one input, its error is raised. Likewise, a group
    that fails does not stop the other groups of its file, and its estimates are left empty.

    Parameters
    ----------
    settings : OutputSettings
    process_recording : callable
        Called once per file, or once per group or sampling rate within it.
    dependency_paths : iterable of Path
        Other files that the result depends on, such as a model. They are never overwritten.
    default_columns : sequence of str
        The columns to read if `settings.column` is None and the file has them.
    """
    input_paths = find_files(settings.input)
    output_paths = choose_output_paths(settings, input_paths)
    dependency_paths = list(dependency_paths)
    protected = ProtectedFiles(input_paths + dependency_paths)
    directory = get_output_directory(settings, len(input_paths))
    manifest = Manifest(directory, settings, dependency_paths) if directory else None

    jobs = []
    for input_path, output_path in zip(input_paths, output_paths, strict=True):
        entry = None
        if manifest and not settings.overwrite:
            entry = manifest.find_entry(input_path, output_path)
        job = _FileJob(input_path, output_path, settings.overwrite or entry is not None, entry)
        check_writable(output_path, job.overwrite, protected)
        jobs.append(job)

    processor = _FileProcessor(settings, process_recording, default_columns, protected, manifest)
    if len(jobs) == 1:
        return BatchResult([processor.run_job(jobs[0])])
    return BatchResult([processor.try_job(job) for job in jobs])


def make_cleaned_recording(
    recording: Recording,
    samples: Array,
    outlier_mask: np.ndarray | None = None,
    extra_columns: Mapping[str, np.ndarray] | None = None,
) -> Recording:
    """Return `recording` with cleaned samples, and channel names that end in ``_cleaned``.

    Parameters
    ----------
    outlier_mask : ndarray of bool, optional
        The samples that were replaced. Each channel that has any gets a ``_replaced`` column.
    extra_columns : mapping of str to ndarray, optional
        Further columns for a text output, with one value per sample.
    """
    columns = {}
    if outlier_mask is not None:
        mask_names = add_name_suffix(recording.names, "replaced")
        masks = zip(mask_names, outlier_mask.T, strict=True)
        columns = {name: mask for name, mask in masks if mask.any()}
    return replace(
        recording,
        samples=samples,
        names=add_name_suffix(recording.names, "cleaned"),
        extra_columns=columns | dict(extra_columns or {}),
        is_cleaned=True,
    )


def add_name_suffix(names: Iterable[str], suffix: str) -> list[str]:
    """Name output columns: 'U (mV)' becomes 'U_suffix', and index '0' 'column0_suffix'."""
    stems = [f"column{name}" if name.isdigit() else split_unit(name)[0] for name in names]
    return [f"{stem}_{suffix}" for stem in stems]


@dataclass(frozen=True)
class _FileJob:
    input_path: Path
    output_path: Path
    overwrite: bool
    previous_entry: ManifestEntry | None


@dataclass(frozen=True)
class _FileProcessor:
    settings: OutputSettings
    process_recording: Callable[[Recording], Recording]
    default_columns: Sequence[str]
    protected: ProtectedFiles
    manifest: Manifest | None

    def try_job(self, job: _FileJob) -> FileResult:
        """Run the job, and turn any exception into a logged error and a failed result."""
        try:
            return self.run_job(job)
        except UserError as error:
            message = str(error)
        except Exception as error:
            message = f"{job.input_path}: {type(error).__name__}: {error}"
        message = to_printable(" ".join(message.splitlines()))
        logger.error("error: %s", message)
        return FileResult(job.input_path, job.output_path, "failed", error=message)

    def run_job(self, job: _FileJob) -> FileResult:
        paths = job.input_path, job.output_path
        entry = job.previous_entry
        if entry and entry.is_complete:
            logger.info("skipped %s, which is complete", to_printable(job.output_path))
            return FileResult(*paths, "skipped", entry.sample_count, entry.removed_fraction)

        plot_path = choose_plot_path(self.settings, job.output_path, self.protected)
        inputs = self._read_inputs(job)
        outputs, pairs = self._process_inputs(inputs)
        sample_count = sum(len(recording.samples) for recording in outputs)
        removed_fraction = _compute_removed_fraction(pairs)
        with show_progress(
            to_printable(f"writing {job.output_path.name}"), sample_count
        ) as advance:
            write_recordings(job.output_path, outputs, job.overwrite, advance)
        logger.info("wrote %s", to_printable(job.output_path))

        if self.manifest:
            source_digest, output_digest = self.manifest.compute_digests(*paths)
            entry = ManifestEntry(
                output_digest, source_digest, sample_count, removed_fraction, is_complete=False
            )
            self.manifest.append_entry(entry)
        if plot_path:
            self._write_plot(plot_path, *pairs[0])
        error = None
        if failure_count := len(inputs) - len(pairs):
            error = f"{failure_count:,} of {len(inputs):,} groups failed; their estimates are empty"
            logger.error("error: %s: %s", to_printable(job.input_path), error)
        elif self.manifest and entry:
            self.manifest.append_entry(replace(entry, is_complete=True))
        return FileResult(*paths, "written", sample_count, removed_fraction, error)

    def _read_inputs(self, job: _FileJob) -> list[Recording]:
        # Only EDF can hold signals of several rates.
        suffixes = {job.input_path.suffix.lower(), job.output_path.suffix.lower()}
        label = to_printable(f"reading {job.input_path.name}")
        with show_progress(label, job.input_path.stat().st_size) as advance:
            recordings = read_recordings(
                job.input_path,
                self.settings.column,
                ReadOptions.from_settings(self.settings),
                default_columns=self.default_columns,
                allow_mixed_rates=suffixes <= set(EDF_SUFFIXES),
                advance=advance,
            )
        for recording in recordings:
            check_format(job.output_path, recording)
        return recordings

    def _process_inputs(self, inputs: list[Recording]) -> tuple[list[Recording], list[_Pair]]:
        """Return an output for each input, NaN if it is a failed group, and the other pairs."""
        pairs: dict[int, _Pair] = {}
        errors = []
        for index, recording in enumerate(inputs):
            logger.info("read %s", recording.describe())
            try:
                pairs[index] = recording, self.process_recording(recording)
            except UserError as error:
                errors.append(f"{recording.title}: {error}")
                if recording.group is None:
                    raise UserError(errors[0]) from None
        if not pairs:
            raise UserError(errors[0])
        for message in errors:
            logger.error("error: %s", to_printable(message))
        _, template = pairs[min(pairs)]
        outputs = [
            pairs[index][1] if index in pairs else _make_empty_output(recording, template)
            for index, recording in enumerate(inputs)
        ]
        return outputs, list(pairs.values())

    def _write_plot(self, path: Path, before: Recording, after: Recording) -> None:
        overwrite = self.settings.overwrite and bool(self.settings.plot)
        title = replace(before, path=Path(before.path.name)).title
        write_before_after(path, overwrite, title, before, after)
        logger.info("wrote %s", to_printable(path))


def _make_empty_output(recording: Recording, template: Recording) -> Recording:
    """Return the rows of `recording` with the columns of `template`, all NaN."""
    samples = np.full((len(recording.samples), len(template.names)), np.nan)
    return replace(recording, samples=samples, names=template.names, units=template.units)


def _compute_removed_fraction(pairs: list[_Pair]) -> float | None:
    """Return the largest ratio of a channel's RMS change to its standard deviation."""
    if not all(after.is_cleaned for _, after in pairs):
        return None
    fractions = [0.0]
    for before, after in pairs:
        stride = len(before.samples) // MAX_SUMMARY_SAMPLES + 1
        original = before.samples[::stride]
        change = np.sqrt(np.nanmean((original - after.samples[::stride]) ** 2, axis=0))
        scale = original.std(axis=0)
        fractions.extend(change[scale > 0] / scale[scale > 0])
    return float(max(fractions))
