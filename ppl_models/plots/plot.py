"""The `Plot` class: a data table, and a function that draws each group of its rows as a panel."""

import inspect
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppl_models.errors import DataError, format_truncated_list
from ppl_models.plots.inputs import PlotNotApplicableError, list_class_names
from ppl_models.plots.style import (
    ROW_NAME_WIDTH,
    SETTINGS,
    StylesByTheory,
    assign_styles,
    escape_text,
)

type DrawPanel = Callable[[Axes, pd.DataFrame, StylesByTheory], None]
type GetPanelSize = Callable[[pd.DataFrame], tuple[float, float]]
type RowFilter = Mapping[str, Any] | None

PANEL, LOW_PANEL = (3.5, 3.1), (3.5, 2.0)
_MAX_COLUMNS = 3


class DisplayedFigure(Figure):
    """A figure that Jupyter shows although pyplot does not manage it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


class Plot:
    """One kind of figure. Call it to draw the figure, or call `data` for the plotted values.

    Attributes
    ----------
    name, title, caption : str
        Its name in `plots`, and the title and caption that reports show.
    """

    def __init__(
        self,
        draw: DrawPanel,
        get_source: Callable[[Any], Any],
        tabulate: Callable[[Any], pd.DataFrame],
        by: Sequence[str],
        size: GetPanelSize,
    ) -> None:
        self._draw, self._get_source, self._tabulate = draw, get_source, tabulate
        self._by, self._size = list(by), size
        self.name, self.__doc__ = draw.__name__, inspect.getdoc(draw) or draw.__name__
        title, _, caption = self.__doc__.partition("\n\n")
        self.title, self.caption = title.rstrip("."), " ".join(caption.split())

    def __call__(
        self, result: Any, *, only: RowFilter = None, axes: Axes | Iterable[Axes] | None = None
    ) -> Figure:
        """Draw the figure.

        Parameters
        ----------
        result
            The fit, comparison, recovery study or data to plot.
        only
            Keep the rows of `data` with these values, as `{"parameter": ["gamma", "delta"]}`.
        axes
            Existing matplotlib axes, one per panel. By default a new figure is created.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that contains the panels.
        """
        source = self._get_source(result)
        return self._draw_figure(
            self._split_panel_rows(source, only), assign_styles(list_class_names(source)), axes
        )

    def data(self, result: Any, *, only: RowFilter = None) -> pd.DataFrame:
        """Return the plotted values without drawing them.

        Parameters
        ----------
        result
            The fit, comparison, recovery study or data to tabulate.
        only
            Keep the rows with these values, as `{"parameter": ["gamma", "delta"]}`.

        Returns
        -------
        pandas.DataFrame
            The values in long format.
        """
        return self._build_table(self._get_source(result), only)

    def panels(self, result: Any, *, only: RowFilter = None) -> Iterator[Figure]:
        """Draw each panel as a separate figure.

        Parameters
        ----------
        result
            The fit, comparison, recovery study or data to plot.
        only
            Keep the rows of `data` with these values, as `{"parameter": ["gamma", "delta"]}`.

        Returns
        -------
        iterator of matplotlib.figure.Figure
            One figure per panel, drawn on demand.
        """
        source = self._get_source(result)
        styles = assign_styles(list_class_names(source))
        return (
            self._draw_figure([rows], styles, None) for rows in self._split_panel_rows(source, only)
        )

    def __repr__(self) -> str:
        return f"plots.{self.name}: {self.title}. {self.caption}"

    def _build_table(self, source: Any, only: RowFilter) -> pd.DataFrame:
        table = self._tabulate(source)
        if not isinstance(only := only or {}, Mapping) or not set(only) <= set(table):
            raise DataError(f"only takes a dict with keys among {list(table)}: not {only!r}.")
        for column, requested in only.items():
            values = list(requested) if pd.api.types.is_list_like(requested) else [requested]
            available = table[column].drop_duplicates().tolist()
            if not values or not all(value in available for value in values):
                available_text = format_truncated_list([repr(value) for value in available], 12)
                raise DataError(
                    f"only asks for {column} = {requested!r}, but it has {available_text}."
                )
            table = table[table[column].isin(values)]
        converged_column = {"converged": source.converged} if hasattr(source, "converged") else {}
        return table.assign(**converged_column).reset_index(drop=True)

    def _split_panel_rows(self, source: Any, only: RowFilter) -> list[pd.DataFrame]:
        table = self._build_table(source, only)
        return [rows for _, rows in table.groupby(self._by, sort=False)] if self._by else [table]

    def _draw_figure(self, groups: list[pd.DataFrame], styles: StylesByTheory, axes: Any) -> Figure:
        with mpl.rc_context(SETTINGS):
            panels = self._create_axes(groups) if axes is None else list(np.ravel(axes))
            if len(panels) != len(groups) or not all(isinstance(ax, Axes) for ax in panels):
                raise DataError(
                    f"This figure has {len(groups)} panels. Pass that many matplotlib axes in "
                    "axes=, or select panels with only=."
                )
            for ax, rows in zip(panels, groups, strict=True):
                ax.locator_params(nbins=5)
                self._draw(ax, rows, styles)
                if "converged" in rows and not rows["converged"].all():
                    ax.set_title(f"NOT CONVERGED\n{ax.get_title()}".strip(), color="#a50f15")
        return panels[0].get_figure(root=True)

    def _create_axes(self, groups: list[pd.DataFrame]) -> list[Any]:
        row_count = -(-len(groups) // _MAX_COLUMNS)
        column_count = -(-len(groups) // row_count)
        width, height = np.max([self._size(group) for group in groups], axis=0)
        figure = DisplayedFigure(
            (width * column_count, height * row_count), dpi=130, layout="constrained"
        )
        grid = figure.add_gridspec(row_count, column_count)
        return [figure.add_subplot(grid[index]) for index in range(len(groups))]


def define_plot[T](
    get_source: Callable[[Any], T],
    tabulate: Callable[[T], pd.DataFrame],
    *,
    by: Sequence[str] = (),
    size: GetPanelSize | tuple[float, float] = PANEL,
) -> Callable[[DrawPanel], Plot]:
    """Convert a panel-drawing function to a `Plot`. Its docstring is the title and caption."""
    return lambda draw: Plot(
        draw, get_source, tabulate, by, size if callable(size) else lambda _: size
    )


def concatenate_tables(tables: Iterable[pd.DataFrame], empty_message: str) -> pd.DataFrame:
    """Concatenate `tables`. Raise PlotNotApplicableError(empty_message) if all are empty."""
    if not (non_empty := [table for table in tables if len(table)]):
        raise PlotNotApplicableError(empty_message)
    return pd.concat(non_empty, ignore_index=True)


def compute_panel_size(names: Iterable[object]) -> tuple[float, float]:
    """Return the size in inches of a panel with one row per name, allowing for wrapped names."""
    labels = [escape_text(name, ROW_NAME_WIDTH).split("\n") for name in names]
    max_line_length = max(len(line) for lines in labels for line in lines)
    height = 1.5 + len(labels) * (0.04 + 0.135 * max(map(len, labels)))
    return max(PANEL[0], 2.7 + 0.07 * max_line_length), height
