"""Run the 2019 paper's competition on several data sets, and write its Tables 3 and D.8.

    python compare_data_sets.py results one.csv other.xlsx

Files are in the standard layout. Without any, it uses three public experiments. The same command
resumes an interrupted run, and replaces the tables of an earlier one.
"""

import sys
from pathlib import Path
from typing import Any

import ppl_models as ppl


def load_public_data() -> dict[str, ppl.Choices]:
    return {
        "D_EER": ppl.datasets.gloeckner2016(where={"exp": 5, "description": 1}),
        "E_EER": ppl.datasets.erev2010_sampling(),
        "Rieskamp": ppl.datasets.rieskamp2008(),
    }


def main(output_directory: str, *files: str, **options: Any) -> ppl.Comparisons:
    """Compare the models on `files` and export the tables. `options` go to `ppl.compare`."""
    data = {file: ppl.read_choices(file) for file in files} or load_public_data()
    results = ppl.compare(data, seed=1, checkpoints=Path(output_directory, "fits"), **options)
    print(results)
    tables = {"Winners": results.winners(), "Every model": results.performance()}
    for name in ("comparison.docx", "comparison.xlsx"):
        ppl.export(tables, Path(output_directory, name), overwrite=True)
    return results


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(0 if main(*sys.argv[1:]).converged else 3)
