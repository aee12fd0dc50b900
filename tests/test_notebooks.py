"""Run the notebooks with reduced settings, and validate their committed outputs."""

import ast
import re
import runpy
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure

from benchmarks import real_data
from tests.support.studies import needs_real_data

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
SHORT_RUN_OPTIONS = "dict(chains=2, max_sweeps=100, cores=1)"
# Run after the cell that is tagged "parameters".
PARAMETER_OVERRIDES = {
    "1_quick_start": "sampling |= dict(draws=20, chains=2)",
    "2_competition_2019": f"comparing |= {SHORT_RUN_OPTIONS} | dict(models=['cpt+mvs'], folds=2)",
    "3_survey_2007": "sampling |= dict(draws=50, chains=2, calibration=100)",
    "4_your_own_data": "sampling |= dict(draws=20, chains=2)",
    "5_pymc": "sampling |= dict(draws=20, chains=2); tune = 10",
    "6_beyond_the_papers": (
        f"sampling |= dict(draws=10, chains=2); comparing |= {SHORT_RUN_OPTIONS} | dict(folds=2); "
        f"weightings = ['log_odds']; planning |= {SHORT_RUN_OPTIONS} | dict(studies=2)"
    ),
    "7_rival_theories": (
        f"comparing |= {SHORT_RUN_OPTIONS} | dict(theories=['mvs'], folds=2); "
        "sampling |= dict(draws=10, chains=2)"
    ),
    "8_four_methods": (
        "sampling |= dict(draws=10, chains=2); selection['where'] = dict(person=[1, 2, 3])"
    ),
}
NOTEBOOK_NAMES = sorted(path.stem for path in NOTEBOOK_DIRECTORY.glob("*.ipynb"))

pytestmark = pytest.mark.filterwarnings("ignore::ppl_models.errors.ConvergenceWarning")


def read_code_cells(name):
    notebook = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", as_version=4)
    nbformat.validate(notebook)
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def make_notebook_param(name):
    reads_data = any("ppl.datasets" in cell.source for cell in read_code_cells(name))
    return pytest.param(name, marks=[needs_real_data] * reads_data)


def run_cell(source, label, namespace):
    """Execute a cell in this process, reusing compiled code. Return its output's MIME types."""
    statements = ast.parse(source).body
    last = statements.pop() if isinstance(statements[-1], ast.Expr) else None
    exec(compile(ast.Module(statements, []), label, "exec"), namespace)
    if last:
        value = eval(compile(ast.Expression(last.value), label, "eval"), namespace)
        if type(value) is Figure:  # Jupyter's inline backend draws a figure of pyplot
            return {"text/plain", "image/png"}
        return set(DisplayFormatter().format(value)[0]) if value is not None else set()
    return set()


@pytest.mark.parametrize("name", [make_notebook_param(name) for name in NOTEBOOK_NAMES])
def test_notebook_runs_with_same_output_types(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PPL_MODELS_DATA", str(real_data.DATA_DIRECTORY))
    namespace = {"__name__": "__main__"}
    for cell in read_code_cells(name):
        mime_types = run_cell(cell.source, f"{name}, cell {cell.execution_count}", namespace)
        # IPython swallows an error in drawing, and shows the figure as text instead.
        assert {
            mime_type for output in cell.outputs for mime_type in output.get("data", ())
        } <= mime_types
        if "parameters" in cell.metadata.get("tags", ()):
            exec(PARAMETER_OVERRIDES[name], namespace)


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_committed_outputs_are_from_one_clean_run(name):
    cells = read_code_cells(name)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert (NOTEBOOK_DIRECTORY / f"{name}.ipynb").stat().st_size < 600_000
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(r"NOT CONVERGED|(?<![\w.])/\w+/|[A-Z]:\\", text)


def test_compare_data_sets_script_exports_tables(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("first.csv", study.head(600)), ("last.csv", study.tail(600))):
        rows.to_csv(name, index=False)
    main = runpy.run_path(str(NOTEBOOK_DIRECTORY / "compare_data_sets.py"))["main"]
    options = {"folds": 2, "chains": 2, "max_sweeps": 100, "cores": 1, "progress": False}
    Path("out").mkdir()
    Path("out/comparison.docx").write_text("of an interrupted run")
    results = main("out", "first.csv", "last.csv", theories=["mvs"], **options)
    written = pd.read_excel("out/comparison.xlsx", "Every model", index_col=0, engine="openpyxl")
    for name, result in results.items():
        assert written.loc["lcv", name] == pytest.approx(result.table["lcv"][0])
