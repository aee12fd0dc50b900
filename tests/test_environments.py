"""Test the library in scripts, subprocesses and notebooks."""

import os
import re
import signal
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

FIT_SCRIPT = """
import ppl_models as ppl
choices = ppl.example_lotteries().assign(person=[1, 2] * 15, choice=["a", "b", "b"] * 10)
fit = ppl.ChoiceModel("mvs").fit(choices, seed=1, cores=2, {})
print("finished", fit.converged)
"""


def test_script_needs_no_main_guard_under_spawn(tmp_path):
    start = "import multiprocessing; multiprocessing.set_start_method('spawn')"
    (tmp_path / "script.py").write_text(start + FIT_SCRIPT.format(""))
    output = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert output == "finished True\n"


def test_cold_and_warm_cache_give_identical_draws(tmp_path):
    script = FIT_SCRIPT.format("") + "print(fit.idata.posterior['mvs_tau_mu'].to_numpy().tolist())"
    empty_cache = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", script], env=empty_cache) for _ in range(2)
    )
    assert cold == warm


def test_notebook_displays_progress_and_fit():
    cell = nbformat.v4.new_code_cell(FIT_SCRIPT.format("") + "fit")
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), kernel_name="python3").execute()
    assert any("Sampling" in output.get("text", "") for output in cell.outputs)
    assert "Converged" in cell.outputs[-1]["data"]["text/plain"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigint_interrupts_fit_without_result():
    # A job in the background inherits an ignored SIGINT.
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", handler + FIT_SCRIPT.format("draws=2_000_000")]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        for line in run.stderr:
            if re.search(r"\d\d,\d\d\d/", line):  # past warm-up
                break
        run.send_signal(signal.SIGINT)
        output, errors = run.communicate()
    assert output == ""
    assert errors.rstrip().endswith("KeyboardInterrupt")


def test_model_imports_with_unwritable_home(tmp_path):
    (tmp_path / "home").touch()  # a regular file is an unwritable directory for root too
    environment = os.environ | {"HOME": str(tmp_path / "home"), "PYTENSOR_FLAGS": ""}
    script = "import ppl_models; print(ppl_models.ChoiceModel('ev').priors.preset)"
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"default\n"


def test_read_choices_does_not_import_pymc():
    script = (
        "import sys, ppl_models.cli.main; ppl_models.read_choices; print('pymc' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
