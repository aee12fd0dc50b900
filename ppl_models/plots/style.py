"""Figure styles. Colours are Okabe and Ito's, and never the only difference between series."""

import re
import textwrap
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

INK, GREY, PALE = "#222222", "#767676", "#d4d4d4"
ROW_NAME_WIDTH = 26
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f]")  # not allowed in SVG
SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # automatic title placement is slow
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "text.usetex": False,
    "text.parse_math": True,  # needed to unescape the dollar signs from `escape_text`
}


class SeriesStyle(NamedTuple):
    colour: str
    marker: str
    hatch: str


type StylesByTheory = Mapping[str, SeriesStyle]

_BUILT_IN_STYLES = {
    "cpt": SeriesStyle("#0072B2", "o", ""),
    "mvs": SeriesStyle("#E69F00", "s", "///"),
    "eut": SeriesStyle("#009E73", "^", "..."),
    "ev": SeriesStyle("#CC79A7", "D", "xxx"),
    "random": SeriesStyle("#999999", "v", "\\\\\\"),
}
_CUSTOM_STYLES = (
    SeriesStyle("#D55E00", "P", "|||"),
    SeriesStyle("#56B4E9", "X", "---"),
    SeriesStyle("#332288", "<", "+++"),
    SeriesStyle("#882255", ">", "oo"),
    SeriesStyle("#999933", "*", "**"),
)
REFERENCE_STYLE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}


def assign_styles(theories: Iterable[str]) -> StylesByTheory:
    """Return a style per theory, chosen by a hash of its name. A collision takes the next one."""
    styles = dict(_BUILT_IN_STYLES)
    for name in sorted(set(theories) - set(styles)):
        start = zlib.crc32(name.encode()) % len(_CUSTOM_STYLES)
        candidates = _CUSTOM_STYLES[start:] + _CUSTOM_STYLES[:start]
        styles[name] = next(
            (style for style in candidates if style not in styles.values()), candidates[0]
        )
    return styles


def escape_text(text: object, width: int = 38) -> str:
    """Escape `text` for matplotlib, and wrap it to lines of at most `width` characters."""
    lines = (_CONTROL_CHARACTERS.sub(" ", line) for line in str(text).split("\n"))
    return "\n".join(textwrap.fill(line, width) for line in lines).replace("$", r"\$")


def set_labels(ax: Axes, x: str, y: str, title: str = "") -> None:
    ax.set_xlabel(escape_text(x, 44))
    ax.set_ylabel(escape_text(y))
    ax.set_title(escape_text(title))


def set_row_labels(ax: Axes, names: Iterable[object]) -> None:
    """Label the y ticks 0, 1, ... with `names`, from top to bottom."""
    labels = [escape_text(name, ROW_NAME_WIDTH) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def draw_reference_line(ax: Axes, *, x: float | None = None, y: float | None = None) -> None:
    if x is not None:
        ax.axvline(x, **REFERENCE_STYLE)
    if y is not None:
        ax.axhline(y, **REFERENCE_STYLE)


def draw_diagonal(ax: Axes, low: float = 0, high: float = 1) -> None:
    ax.plot([low, high], [low, high], **REFERENCE_STYLE)


def add_legend(ax: Axes, columns: int = 2) -> None:
    """Add a legend below the panel, where it cannot overlap the data."""
    inches, offset = ax.figure.dpi_scale_trans, 0.42 + 0.15 * ax.get_xlabel().count("\n")
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -offset, inches),
        ncols=columns,
        columnspacing=1,
        handlelength=1.5,
    )
