"""The settings of `fit`. Importing this module does not load NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from cesn_runner.denoising.comparison import CLASSICAL_FILTERS
from cesn_runner.registry.parameters import Range
from cesn_runner.registry.validators import make_choice_validator, make_list_validator
from cesn_runner.tasks.dataset import Decibels
from cesn_runner.utils.errors import UserError
from cesn_runner.workflows.recordings.settings import FileSettings

_FILTER_LIST_VALIDATOR = make_list_validator(make_choice_validator("fir", *CLASSICAL_FILTERS))


@dataclass(frozen=True, kw_only=True)
class FitSettings(FileSettings):
    """The training data, the baselines to compare with, and the file to save the model in.

    Attributes
    ----------
    target : str, optional
        The clean column, or a list of them.
    target_input : str, optional
        The clean files, if they are separate. They pair with the inputs in order.
    noisy_target : bool
        Whether the target is a second noisy take.
    noise : str, optional
        Files of the noise alone, in place of a target. Each needs 100 samples, and either one
        channel or as many as the examples.
    noise_column : str, optional
        The column of those files.
    snr_db : float or pair of float, optional
        The mixtures' ratio of signal variance to noise variance in dB, or a range; `[0,20]` by
        default.
    save : str
        The file to write the model to.
    model : str
        The model, with its settings as `model.NAME`. Any but the default gets the defaults of
        `task=file`.
    compare : sequence of str
        The classical filters to try. `compare=[]` is faster.
    seed : int
        The random seed.
    """

    target: str | None = None
    target_input: str | None = None
    noisy_target: bool = False
    noise: str | None = None
    noise_column: str | None = None
    snr_db: Decibels | Sequence[Decibels] | None = None
    save: str = ""
    model: str = "multiscale_cesn"
    compare: Annotated[Sequence[str], _FILTER_LIST_VALIDATOR] = CLASSICAL_FILTERS
    seed: Annotated[int, Range(0)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise and (self.target or self.target_input or self.noisy_target):
            raise UserError(
                f"with noise={self.noise}, input holds the clean examples: "
                "omit target, target_input and noisy_target"
            )
        if not self.noise and (self.snr_db is not None or self.noise_column):
            raise UserError("snr_db and noise_column need a noise recording: add noise=FILE")
