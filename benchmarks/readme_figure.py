"""Draw docs/figures/d_eer.png from the described choices of Erev et al. (2010).

Run `python -m benchmarks.readme_figure`.
"""

from pathlib import Path

from matplotlib.figure import Figure

import ppl_models as ppl
from benchmarks import real_data


def main() -> None:
    fit = ppl.ChoiceModel(["cpt", "mvs"]).fit(real_data.load_erev(described=True), seed=1)
    figure = Figure(figsize=(9.6, 3.3), layout="constrained")
    first, *others = figure.subplots(1, 3)
    ppl.plots.weighting(fit, axes=first)
    ppl.plots.joint(fit, axes=others)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "figures" / "d_eer.png", dpi=110)


if __name__ == "__main__":
    main()
