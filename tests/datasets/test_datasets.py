"""The loaders, against a server of our own, and the public data where they are at hand."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit

import ppl_models as ppl
from benchmarks.real_data import DATA_DIRECTORY
from ppl_models import datasets
from tests.support.studies import needs_real_data

CONTENT = b"person,choice,a_x1,a_p1,b_x1,b_p1\n1,a,5,1,2,1\n2,b,5,1,2,1\n"


@pytest.fixture
def local_dataset(tmp_path, monkeypatch):
    """A data set on a local server, and the file behind it."""
    file = tmp_path / "server" / "runs" / "a&b.csv"
    file.parent.mkdir(parents=True)
    file.write_bytes(CONTENT)
    monkeypatch.delenv("PPL_MODELS_DATA", raising=False)
    monkeypatch.setenv("PPL_MODELS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "server")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        hashes = {"runs/a&b.csv": hashlib.sha256(CONTENT).hexdigest()}
        yield (
            datasets.Dataset(
                "toy", "Us (2027)", url, lambda f: {"source": f / "runs/a&b.csv"}, hashes
            ),
            file,
        )
        server.shutdown()


def test_download_is_cached_and_cited(local_dataset):
    toy, file = local_dataset
    assert (len(toy()), toy().citation) == (2, "Us (2027)")
    file.unlink()
    assert len(toy(where={"person": 2})) == 1


def test_hash_mismatch_or_missing_file_is_refused(local_dataset, tmp_path):
    toy, file = local_dataset
    file.write_bytes(CONTENT.replace(b"2,b", b"2,a"))
    with pytest.raises(ppl.DataError, match="SHA256"):
        toy()
    with pytest.raises(ppl.DataError, match="differs from the published file"):
        toy(tmp_path / "server")
    file.unlink()
    with pytest.raises(ppl.DataError, match="404"):
        toy()
    with pytest.raises(ppl.DataError, match="lacks runs/a&b"):
        toy(tmp_path / "server")


@needs_real_data
@pytest.mark.parametrize(
    ("dataset", "people", "count", "unidentified"),
    [
        (datasets.gloeckner2016, 391, 21_522, []),
        (datasets.erev2010_sampling, 79, 2_370, []),
        (datasets.rieskamp2008, 30, 30 * 180, []),
        (datasets.frey2015, 70, 5_789, ["lambda"]),
        (datasets.narps2019, 108, 108 * 256 - 194, ["alpha", "rho", "gamma", "delta", "beta_s"]),
    ],
)
def test_public_data_have_published_size(dataset, people, count, unidentified):
    choices = dataset(DATA_DIRECTORY)
    result = choices.check()
    assert (len(choices.people), len(choices)) == (people, count)
    assert (list(result.unidentified), result.looks_reversed) == (unidentified, False)
    swapped = choices.frame.assign(choice=np.where(choices.chose_a, "b", "a"))
    assert ppl.read_choices(swapped).check().looks_reversed


@needs_real_data
def test_stata_and_csv_give_the_same_choices():
    stata = datasets.gloeckner2016(
        DATA_DIRECTORY, source=DATA_DIRECTORY / "gloeckner2016" / "EB_all.dta"
    )
    text = datasets.gloeckner2016(DATA_DIRECTORY)
    pd.testing.assert_frame_equal(stata.frame, text.frame, rtol=1e-12, atol=0)


@needs_real_data
def test_sampling_log_matches_reference_logit():
    choices = datasets.erev2010_sampling(DATA_DIRECTORY)
    a, b = choices.lotteries.moments
    lead = ((a - b) * np.where(choices.chose_a, 1, -1)).T
    scale = lead.std(axis=0)
    best = minimize(lambda weights: -log_expit(lead / scale @ weights).sum(), np.zeros(3))
    np.testing.assert_allclose(best.x / scale, [1.147, -0.0238, 0.00173], rtol=0.004)
