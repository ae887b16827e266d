"""The appearance of every plot: the Matplotlib style, and a color, marker and dash per method."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib.figure import Figure

from cesn_runner.utils.atomic_write import replace_atomically
from cesn_runner.utils.errors import UserError, make_unknown_name_error

logger = logging.getLogger(__name__)

# Okabe and Ito's palette, which readers with color blindness can tell apart.
ORANGE = "#E69F00"
SKY_BLUE = "#56B4E9"
GREEN = "#009E73"
BLUE = "#0072B2"
RED = "#D55E00"
PURPLE = "#CC79A7"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY_BLUE)
GRAY = "#777777"
LIGHT_GRAY = "#CCCCCC"

_DASH_DOT_DOT = (0, (4, 1.5, 1, 1.5, 1, 1.5))
_METHOD_STYLES: dict[str, tuple[str, str, Any]] = {
    "random": ("black", "o", "--"),
    "er_cesn": (BLUE, "s", "-"),
    "ba_cesn": (ORANGE, "^", "-"),
    "deep": (GREEN, "D", "-."),
    "deep_cesn": (RED, "v", "-"),
    "deep_er_cesn": (SKY_BLUE, "P", "-"),
    "multiscale_cesn": (RED, "*", "-"),
    "wiener": (PURPLE, "X", ":"),
    "fir": (GRAY, "d", _DASH_DOT_DOT),
    "linear": (GRAY, "d", _DASH_DOT_DOT),
    "bayesian": (PURPLE, "X", ":"),
    "persistence": (GRAY, "d", _DASH_DOT_DOT),
    "seasonal_naive": (SKY_BLUE, "h", ":"),
    "autoregression": (PURPLE, "X", ":"),
    "ring": (GREEN, "h", "-"),
    "small_world": (PURPLE, "p", "-"),
    "lateral": (BLUE, "<", "-"),
    "som": (ORANGE, ">", "-"),
    "neural_gas": (GREEN, "p", "-"),
}
_METHOD_LABELS = {
    "random": "Random ESN",
    "er_cesn": "Erdős-Rényi CESN",
    "ba_cesn": "Barabási-Albert CESN",
    "deep": "Deep ESN",
    "deep_cesn": "Deep CESN",
    "deep_er_cesn": "Deep Erdős-Rényi CESN",
    "multiscale_cesn": "Multiscale CESN",
    "lateral": "Lateral interaction",
    "som": "Self-organizing map",
    "neural_gas": "Neural gas",
    "ring": "Ring",
    "small_world": "Small world",
    "nvar": "NVAR",
    "wiener": "Wiener filter",
    "fir": "FIR filter",
    "fir_two_way": "Two-way FIR filter",
    "butterworth": "Butterworth filter",
    "linear": "Linear equalizer",
    "bayesian": "Bayesian equalizer",
}
_AXIS_LABELS = {
    "model.nodes": "nodes N",
    "model.degree": "mean degree D",
    "model.clusters": "clusters C",
    "model.p_in": "edges within clusters $P_{in}$",
    "model.layers": "layers L",
    "model.initial_nodes": "initial nodes n",
    "model.leak_rate": "leak rate α",
    "model.spectral_radius": "spectral radius ρ",
    "model.input_scale": "input scale s",
    "model.bias": "bias γ",
    "model.bias_spread": "bias spread",
    "model.ridge": "ridge β",
    "model.optimize": "optimized by gradient",
    "task.delay": "delay d (samples)",
    "task.noise_level": "noise level δ",
    "task.frequencies": "number of frequencies",
    "task.snr_db": "signal-to-noise ratio (dB)",
    "task.horizon": "horizon h (samples)",
    "task.fresh_phases": "fresh phases",
}

# The size of a plot with one panel, in inches. Other plots scale with it.
DEFAULT_WIDTH = 6.0
DEFAULT_HEIGHT = 4.0
_DEFAULT_STYLE = {
    "figure.figsize": (DEFAULT_WIDTH, DEFAULT_HEIGHT),
    "figure.dpi": 150,
    "figure.titlesize": "medium",
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.title_fontsize": "small",
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "pdf.fonttype": 42,
}


def load_style(style: str | None) -> dict[Any, Any]:
    """Return the settings of a Matplotlib style, given its name or the path of its file.

    Raises
    ------
    UserError
        If there is no such style, or its file has an invalid value.
    """
    if style is None:
        return {}
    path = Path(style).expanduser()
    if path.is_file():
        try:
            return dict(matplotlib.rc_params_from_file(path, True, use_default_template=False))
        except ValueError as error:
            raise UserError(f"style={style} is not a valid Matplotlib style: {error}") from None
    if path.suffix == ".mplstyle":
        raise UserError(f"style={style}: no such file")
    if style not in matplotlib.style.available:
        raise make_unknown_name_error("style", style, matplotlib.style.available)
    return dict(matplotlib.style.library[style])


@contextmanager
def use_style(style: str | None = None) -> Iterator[None]:
    """Apply the package's default style, overridden by `style`, to create and save figures."""
    settings = _DEFAULT_STYLE | load_style(style)
    if settings.get("text.usetex"):
        logger.warning("style=%s: text.usetex is ignored, because labels are plain text", style)
    with matplotlib.style.context(settings | {"text.usetex": False}):
        yield


def get_method_style(method: object, **overrides: Any) -> dict[str, Any]:
    """Return a method's color, marker and line style, which are the same in every plot."""
    method = str(method)
    if method in _METHOD_STYLES:
        color, marker, linestyle = _METHOD_STYLES[method]
    else:
        checksum = zlib.crc32(method.encode())
        color = PALETTE[checksum % 6]
        marker = "hH8pd<>"[checksum // 6 % 7]
        linestyle = ("-", "--", "-.", ":")[checksum // 42 % 4]
    return {"color": color, "marker": marker, "linestyle": linestyle, **overrides}


def get_method_label(method: object) -> str:
    """Return the name of a method in the literature, or else its escaped name."""
    return _METHOD_LABELS.get(str(method), escape_text(method))


def get_axis_label(parameter: str) -> str:
    """Return the axis label of a parameter, with its symbol if it has one."""
    name = parameter if "." in parameter else parameter.replace("_", " ")
    return _AXIS_LABELS.get(parameter, escape_text(name))


def escape_text(text: object) -> str:
    """Escape dollar signs, between which Matplotlib would typeset mathematics."""
    return str(text).replace("$", r"\$")


def create_figure(width: float = DEFAULT_WIDTH, height: float = DEFAULT_HEIGHT) -> Figure:
    """Create a figure of this size in inches, scaled as the style scales ``figure.figsize``."""
    style_width, style_height = matplotlib.rcParams["figure.figsize"]
    size = (style_width * (width / DEFAULT_WIDTH), style_height * (height / DEFAULT_HEIGHT))
    return Figure(size, layout="constrained")


def estimate_text_width(character_count: int) -> float:
    """Estimate the width of a label in inches, at the style's font size."""
    return 0.62 * character_count * matplotlib.rcParams["font.size"] / 72


def save_figure(figure: Figure, path_stem: Path) -> None:
    """Save a figure as PNG and PDF."""
    for suffix in ("png", "pdf"):
        with replace_atomically(path_stem.with_name(f"{path_stem.name}.{suffix}")) as temporary:
            figure.savefig(temporary, format=suffix)
        figure.set_layout_engine("none")  # the second file reuses the first one's layout
