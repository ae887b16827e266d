"""Input recordings paired with their targets, and their validation splits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

lazy import numpy as np

from cesn_runner.signal.recordings import to_recordings
from cesn_runner.utils.arrays import Array, Recordings
from cesn_runner.utils.errors import UserError

VALIDATION_FRACTION = 0.2
HISTORY_LENGTH = 5000  # training samples that a method reads before a signal that continues them


@dataclass(frozen=True)
class SequenceDataset:
    """Input recordings and their targets, aligned sample by sample.

    Attributes
    ----------
    inputs, targets : list of ndarray
        One array of shape (samples, channels) per recording.
    weights : list of ndarray, optional
        The training weight of each target sample.
    lead_in : list of int, optional
        For each recording, the number of initial samples that are read but not scored.
    is_filled : list of ndarray of bool, optional
        For each recording, the samples whose input or target was interpolated. They are not
        scored, because a line toward the next measured value reveals that value.
    """

    inputs: Recordings
    targets: Recordings
    _: KW_ONLY
    weights: list[Array] | None = None
    lead_in: list[int] | None = None
    is_filled: list[Any] | None = None

    @classmethod
    def from_arrays(cls, inputs: Any, targets: Any, weights: Any = None) -> SequenceDataset:
        """Validate a user's `X`, `y` and `sample_weight`."""
        dataset = cls(to_recordings(inputs), to_recordings(targets, "target"))
        if len(dataset.inputs) != len(dataset.targets):
            raise UserError(
                f"got {len(dataset.inputs)} input recordings and {len(dataset.targets)} targets: "
                "the counts must be equal"
            )
        for index, (signal, target) in enumerate(zip(dataset.inputs, dataset.targets, strict=True)):
            if len(signal) != len(target):
                raise UserError(
                    f"recording {index} has {len(signal)} input and {len(target)} target samples"
                )
        return dataset if weights is None else dataset._with_weights(weights)

    def describe(self) -> str:
        """Describe the number of samples after the lead-in, and of recordings."""
        description = f"{sum(map(len, self.inputs)) - sum(self.lead_in or []):,} samples"
        if self.is_filled:
            description += f" ({sum(map(len, self.select_scored(self.inputs))):,} measured)"
        if len(self.inputs) > 1:
            description += f" in {len(self.inputs):,} recordings"
        return description

    def select_scored(self, recordings: Recordings) -> Recordings:
        """Remove the lead-in and the filled samples from signals aligned with this dataset."""
        lead_in = self.lead_in or [0] * len(recordings)
        scored = [signal[start:] for signal, start in zip(recordings, lead_in, strict=True)]
        if self.is_filled is None:
            return scored
        masks = [~mask[start:] for mask, start in zip(self.is_filled, lead_in, strict=True)]
        if not any(map(np.any, masks)):
            raise UserError("gaps=interpolate filled all held-out samples, so none can be scored")
        return [signal[mask] for signal, mask in zip(scored, masks, strict=True)]

    def prepend_history(self, history: SequenceDataset) -> SequenceDataset:
        """Prefix each recording with the end of the one that it continues, as its lead-in."""

        def join_recordings(earlier: Recordings, later: Recordings) -> Recordings:
            return [
                np.concatenate([head[-HISTORY_LENGTH:], tail])
                for head, tail in zip(earlier, later, strict=True)
            ]

        return SequenceDataset(
            join_recordings(history.inputs, self.inputs),
            join_recordings(history.targets, self.targets),
            lead_in=[min(len(signal), HISTORY_LENGTH) for signal in history.inputs],
            is_filled=self.is_filled and join_recordings(history.is_filled or [], self.is_filled),
        )

    def split_validation(
        self, fraction: float = VALIDATION_FRACTION, by_time: bool = False
    ) -> tuple[SequenceDataset, SequenceDataset]:
        """Split as `split` does, and give a held-out end its preceding samples as a lead-in."""
        training, validation = self.split(fraction, by_time)
        if by_time or len(self.inputs) == 1:
            validation = validation.prepend_history(training)
        return training, validation

    def split(
        self, fraction: float = VALIDATION_FRACTION, by_time: bool = False
    ) -> tuple[SequenceDataset, SequenceDataset]:
        """Hold out the last recordings, or the end of each if there is only one or `by_time`."""
        if len(self.inputs) > 1 and not by_time:
            index = _compute_split_index(len(self.inputs), fraction)
            return self._select_parts(lambda items: items[:index]), self._select_parts(
                lambda items: items[index:]
            )
        if min(map(len, self.inputs)) < 2:
            raise UserError("holding out data needs at least 2 samples in each recording, got 1")
        indices = [_compute_split_index(len(signal), fraction) for signal in self.inputs]
        return (
            self.slice_recordings([slice(None, index) for index in indices]),
            self.slice_recordings([slice(index, None) for index in indices]),
        )

    def slice_recordings(self, slices: list[slice]) -> SequenceDataset:
        """Return one interval of each recording."""
        return self._select_parts(
            lambda items: [item[span] for item, span in zip(items, slices, strict=True)]
        )

    def _select_parts(self, select: Callable[[Recordings], Recordings]) -> SequenceDataset:
        is_filled = self.is_filled and select(self.is_filled)
        return SequenceDataset(select(self.inputs), select(self.targets), is_filled=is_filled)

    def _with_weights(self, weights: Any) -> SequenceDataset:
        if isinstance(weights, int | float):
            weights = [np.full(len(signal), weights) for signal in self.inputs]
        columns = to_recordings(weights, "sample_weight")
        if [column.shape for column in columns] != [(len(signal), 1) for signal in self.inputs]:
            raise UserError(f"sample_weight must hold one number for each of {self.describe()}")
        if min(map(np.min, columns)) < 0 or not any(map(np.any, columns)):
            raise UserError("sample weights must not be negative, nor all zero")
        flat_weights = [column[:, 0] for column in columns]
        return SequenceDataset(self.inputs, self.targets, weights=flat_weights)


def _compute_split_index(count: int, fraction: float) -> int:
    """Return the index that holds out `fraction` of `count` items, with one or more per side."""
    return count - min(max(1, round(count * fraction)), count - 1)
