"""Figures as images inside a page. Each panel is its own image, so that they stack on a phone."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from ppl_models.display.blocks import Alert, Block, Image, Panels
from ppl_models.errors import emit_warning
from ppl_models.plots.inputs import PlotNotApplicableError
from ppl_models.plots.plot import Plot, RowFilter
from ppl_models.plots.style import SETTINGS

# A panel with more points than this holds them as pixels, so that a page's size is bounded.
_MAX_VECTOR_POINTS, _DPI = 2500, 170
_PADDING = 0.07  # inches
_MAX_LAYOUT_PASSES = 4
_SVG = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ppl-models",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
}


def render_block_or_error(title: str, make: Callable[[], Block]) -> list[Block]:
    """The block, or why it is absent. One that fails must not cost the reader the others."""
    try:
        return [make()]
    except PlotNotApplicableError as reason:
        return [f"{title}: left out. {reason}"]
    except Exception as error:
        message = f"{title} could not be made ({type(error).__name__}: {error})."
        emit_warning(message, RuntimeWarning)
        return [Alert(message)]


def render_figures(result: Any, *plots: Plot, only: RowFilter = None) -> list[Block]:
    return [
        block
        for plot in plots
        for block in render_block_or_error(plot.title, partial(_render_panels, plot, result, only))
    ]


def _render_panels(plot: Plot, result: Any, only: RowFilter) -> Panels:
    with matplotlib.style.context(["default", SETTINGS, _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        images = [_render_image(figure) for figure in plot.panels(result, only=only)]
    return Panels(plot.title, plot.caption, f"ppl.plots.{plot.name}", images)


def _render_image(figure: Figure) -> Image:
    (ax,) = figure.axes
    marks = [*ax.lines, *ax.collections, *ax.patches]
    if sum(map(_count_points, marks)) > _MAX_VECTOR_POINTS:
        for mark in marks:
            mark.set_rasterized(True)
    figure.set_layout_engine(None)  # it would double the cost of a panel
    figure.add_artist(MarginFitter())
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=_DPI, metadata={"Date": None})
    words = f"{ax.get_title()} {ax.get_ylabel()} against {ax.get_xlabel()}".replace(r"\$", "$")
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Image(source, " ".join(words.split()), figure.get_figwidth())


class MarginFitter(Artist):
    """Fits a figure's only axes to its labels, before they are drawn.

    As an artist it measures with the renderer that draws, which caches the size of each text.
    """

    zorder = -np.inf

    def draw(self, renderer: RendererBase) -> None:
        figure: Any = self.figure
        (ax,), size = figure.axes, figure.bbox.size
        for _ in range(_MAX_LAYOUT_PASSES):
            inner, outer = ax.bbox.frozen(), ax.get_tightbbox(renderer) or ax.bbox
            before, after = np.abs(outer.get_points() - inner.get_points()) + _PADDING * figure.dpi
            ax.set_position(Bbox([before / size, 1 - after / size]))
            if ax.bbox.width > 0.95 * inner.width:  # on narrower axes, a label may stick out
                break


def _count_points(mark: Artist) -> int:
    """A marker takes about four times the room of a point on a line."""
    if isinstance(mark, Collection):
        return sum(map(len, mark.get_paths()))
    if isinstance(mark, Line2D):
        return len(mark.get_path()) * (4 if mark.get_linestyle() == "None" else 1)
    return len(mark.get_path()) if isinstance(mark, Patch) else 0
