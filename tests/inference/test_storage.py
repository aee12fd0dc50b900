import errno
import os
import shutil
import signal
import subprocess
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_models as ppl
from ppl_models.inference import checkpoints, storage
from tests.support import reference_implementation
from tests.support.studies import run_short_fit


@pytest.fixture
def saved_path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_save_load_round_trip(fit, saved_path):
    loaded = ppl.load(saved_path)
    xr.testing.assert_identical(loaded.idata, fit.idata)
    pd.testing.assert_frame_equal(loaded.choices.frame, fit.choices.frame)
    pd.testing.assert_frame_equal(loaded.verdict.table, fit.verdict.table)
    assert (loaded.spec, loaded.settings, loaded.versions) == (fit.spec, fit.settings, fit.versions)
    assert "share" in az.from_netcdf(saved_path).posterior


def test_load_in_new_process_gives_same_tables(fit, saved_path):
    tables = "fit.population(), fit.classes(), fit.people(), fit.predict(), fit.simulate(seed=1)"
    script = (
        "import sys, ppl_models as ppl; fit = ppl.load(sys.argv[1])\n"
        f"for table in ({tables}): print(table.to_csv(), end='')"
    )
    output = subprocess.check_output([sys.executable, "-c", script, saved_path], text=True)
    assert output == "".join(table.to_csv() for table in eval(tables))


def test_round_trip_preserves_unusual_ids_columns_and_priors(tmp_path):
    frame = reference_implementation.table(reference_implementation.TRIALS).assign(
        person=["007", "7", "NA", "Zoë 李", "=1+1", "a/b"],
        group=pd.Categorical(list("xyxyxy"), categories=["y", "x"], ordered=True),
        band=pd.cut([1, 2, 5, 9, 10, 99], [0, 2, 10]),
        income=pd.Categorical([10.0, 20.0, "refused"] * 2),
        rare=pd.arrays.SparseArray([0, 0, 0, 1, 0, 0]),
        when=pd.date_range("2020-01-01", periods=6),
        mixed=[1, "two", None, 4.5, (5,), True],
        **{"age / years": [20, None, 31, 42, 53, 64]},
    )
    model = ppl.ChoiceModel(
        "eut", fixed={"rho": 0.5}, priors={"tau_mu": ppl.Prior("Cauchy", alpha=1, beta=2)}
    )
    fit = run_short_fit(model, replace(ppl.read_choices(frame), citation="Ours"), seed=2**70)
    fit.save(tmp_path / "fit.nc", keep_columns=True)
    with pytest.warns(ppl.ConvergenceWarning):
        loaded = ppl.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.choices.frame, fit.choices.frame)
    pd.testing.assert_frame_equal(loaded.people(), fit.people())
    assert list(loaded.choices.frame["band"].cat.categories) == ["(0, 2]", "(2, 10]"]
    assert loaded.choices.frame["band"].cat.codes.tolist() == [0, 0, 1, 1, 1, -1]
    assert (loaded.spec, loaded.seed, loaded.choices.citation) == (fit.spec, 2**70, "Ours")


def test_failed_save_keeps_previous_file(fit, saved_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    previous_content = saved_path.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left.*fit\.nc"):
        fit.save(saved_path)
    assert [path.read_bytes() for path in saved_path.parent.iterdir()] == [previous_content]


def test_save_rejects_path_of_other_file(fit, saved_path, tmp_path):
    (tmp_path / "data.csv").write_text("person,choice")
    fit.idata.to_netcdf(tmp_path / "draws.nc")
    xr.load_datatree(saved_path).to_netcdf(tmp_path / "rewritten.nc")
    for name in ("data.csv", "draws.nc", "rewritten.nc"):
        content = (tmp_path / name).read_bytes()
        with pytest.raises(ppl.DataError, match="not a saved fit"):
            fit.save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == content
    with pytest.raises(ppl.DataError, match="is a directory"):
        fit.save(tmp_path)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_save_replaces_fit_of_every_format(fit, tmp_path, number):
    path = shutil.copyfile(Path(__file__).parent / f"format_{number}" / "fit.nc", tmp_path / "f.nc")
    fit.save(path)
    assert ppl.load(path).spec == fit.spec


def test_save_raises_interrupt_received_in_finalizer(fit, tmp_path, monkeypatch):
    def interrupt_and_encode(tree, to_netcdf=xr.DataTree.to_netcdf, **options):
        weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
        return to_netcdf(tree, **options)

    monkeypatch.setattr(xr.DataTree, "to_netcdf", interrupt_and_encode)
    with pytest.raises(KeyboardInterrupt):
        fit.save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())


def test_truncated_fit_checkpoint_can_be_saved_again(fit, saved_path):
    saved_path.write_bytes(saved_path.read_bytes()[:1000])
    fit.save(checkpoints.CheckpointDirectory(saved_path.parent).reserve_file(saved_path.name))
    assert ppl.load(saved_path).spec == fit.spec


def test_load_rejects_truncated_or_altered_file(saved_path):
    content = saved_path.read_bytes()
    offsets = [*range(0, len(content), len(content) // 7), len(content) - 10, len(content) - 1]
    for offset in offsets:
        flipped = content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
        for damaged in (content[:offset], flipped):
            saved_path.write_bytes(damaged)
            with pytest.raises(ppl.DataError, match="damaged"):
                ppl.load(saved_path)


def test_load_rejects_newer_format(fit, saved_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        fit.save(saved_path)
    with pytest.raises(ppl.DataError, match="newer ppl-models"):
        ppl.load(saved_path)


def test_load_rejects_other_files(fit, tmp_path):
    fit.idata.to_netcdf(tmp_path / "draws.nc")
    with pytest.raises(ppl.DataError, match="not one written by"):
        ppl.load(tmp_path / "draws.nc")
    with pytest.raises(ppl.DataError, match="no file"):
        ppl.load(tmp_path / "absent.nc")


def load_fixture(directory):
    with pytest.warns(ppl.ConvergenceWarning):
        return ppl.load(directory / "fit.nc")


@pytest.mark.parametrize("name", ["format_1", "format_2", "format_3", "format_3_formulas"])
def test_load_opens_formats_1_to_3_as_independent_models(name):
    """Simulated choices, with the tables as the release that wrote the file gave them."""
    directory = Path(__file__).parent / name
    fit = load_fixture(directory)
    tables = {"people": fit.people(), "predictions": fit.predict()}
    tables |= {"effects": fit.effects(), "population": fit.population()}
    for path in {*directory.glob("*.csv")} - {directory / "survey_summary.csv"}:
        stored = pd.read_csv(path)
        pd.testing.assert_frame_equal(tables[path.stem][stored.columns], stored)
    assert tables["effects"]["sd"].isna().all()
    with pytest.raises(ppl.DataError, match="independent"):
        fit.summarize_correlations()


def test_format_3_formulas_have_notes_and_survive_saving(tmp_path):
    """tau is shared, and rho ~ condition + I((age > 30) + (age > 50))."""
    fit = load_fixture(Path(__file__).parent / "format_3_formulas")
    notes = " ".join(fit.notes)
    assert "logical OR" in notes
    assert "no slope per person for condition[T.stress] on eut_rho." in notes
    assert "eut_tau is shared in the data's units" in notes
    fit.save(tmp_path / "fit.nc")
    loaded = load_fixture(tmp_path)
    assert loaded.notes == fit.notes
    pd.testing.assert_frame_equal(loaded.predict(), fit.predict())


def test_read_checkpoint_never_returns_damaged_arrays(tmp_path):
    path, result = tmp_path / "job.npz", {"p": np.linspace(0, 1, 900), "draws": np.array(3)}
    checkpoints.write_checkpoint(path, result)
    np.testing.assert_equal(checkpoints.read_checkpoint(path), result)
    content = path.read_bytes()
    for offset in (*range(200), *range(len(content) - 400, len(content))):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 8]) + content[offset + 1 :])
        if (arrays := checkpoints.read_checkpoint(path)) is not None:
            np.testing.assert_equal(arrays, result)
