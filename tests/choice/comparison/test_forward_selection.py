import numpy as np
import pytest

import ppl_models as ppl
from ppl_models.choice.comparison import forward_selection
from ppl_models.choice.comparison.fold import FoldFit
from ppl_models.choice.comparison.forward_selection import ForwardSelection, resolve_all_theories
from ppl_models.choice.comparison.scores import Scores
from ppl_models.theories.registry import THEORIES
from tests.support.kernels import build_choices
from tests.support.studies import simulate_study

ROW_COUNT = 300


def build_scores(specs, get_elpd):
    """Return scores whose elpd is `get_elpd(names)`, with a paired standard error near 2.4."""
    rng, fold, fits = np.random.default_rng(0), np.arange(ROW_COUNT)[None] % 3, []
    for spec in specs.values():
        for noise in rng.normal(0, 0.1, (3, ROW_COUNT // 3)):
            log_density = get_elpd(set(spec.names)) / ROW_COUNT + noise - noise.mean()
            diagnostics = {"lcv_mcse": 0, "elpd_mcse": 0, "draws": 1, "converged": True}
            fits.append({"p_chosen": np.exp(log_density), "log_density": log_density} | diagnostics)
    return Scores.from_folds(
        specs, fold, np.arange(ROW_COUNT), fits, {"rule": "elpd", "hold_out": "people"}
    )


def test_forward_selection_stops_when_a_class_adds_nothing(study):
    theories = [THEORIES[name] for name in ("cpt", "mvs", "eut", "ev", "random", "tax")]
    selection = ForwardSelection(ppl.read_choices(study), theories, {})
    specs, stages, scores = {}, [], None
    while stage := selection.propose_models(scores):
        specs |= stage
        stages.append(list(stage))
        scores = build_scores(
            specs, lambda names: -200 + 30 * ("mvs" in names) + 20 * ("eut" in names) + len(names)
        )
    assert [len(stage) for stage in stages] == [6, 4, 4]
    assert stages[1][0] == "mvs+eut"
    assert set(stages[2]) == {"cpt+mvs+eut", "mvs+eut+ev", "mvs+eut+random", "mvs+eut+tax"}
    assert scores.select_winner() == "mvs+eut"
    assert scores.split_winners == ["mvs+eut"] * 3


def test_inapplicable_and_redundant_theories_have_reasons():
    problems = [([(x, 0.5), (-y, 0.5)], [(0, 1)]) for x in (10, 20) for y in (5, 12)]
    selection = ForwardSelection(build_choices(problems), resolve_all_theories("all"), {})
    assert "one outcome besides 0" in selection.exclusions["noisy_coding"]
    assert "column ambiguity" in selection.exclusions["cpt_ambiguity"]
    assert "do not identify kappa" in selection.exclusions["regret"]
    assert "reference point of cpt in" in selection.exclusions["cpt_maxmin"]
    assert set(selection.propose_models(None)).isdisjoint(selection.exclusions)


def test_compare_all_resumes_and_saves_exclusions(monkeypatch, tmp_path):
    theories = {name: THEORIES[name] for name in ("mvs", "random", "noisy_coding")}
    monkeypatch.setattr(forward_selection, "THEORIES", theories)
    monkeypatch.setattr(forward_selection, "NAMED_FORMS", {})
    rows = simulate_study(["mvs"], people=12, trials=60)
    options = {"seed": 1, "checkpoints": tmp_path / "fits", "progress": False}
    result = ppl.compare(rows, theories="all", **options)
    assert set(result.table["theories"]) == {"mvs", "random", "mvs+random"}
    assert result.selected == "mvs"
    monkeypatch.setattr(FoldFit, "run", lambda job: pytest.fail("A fold ran again."))
    ppl.compare(rows, theories="all", **options).save(tmp_path / "fit.nc")
    loaded = ppl.Comparison(ppl.load(tmp_path / "fit.nc"))
    assert loaded.excluded["theory"].tolist() == ["noisy_coding"]
    assert repr(loaded) == repr(result)


def test_combined_tasks_exclude_theories_that_one_task_rules_out():
    rows = ppl.example_lotteries().assign(person=1, choice="a")
    equivalents = rows.filter(regex="^a_|person").assign(ce=rows["a_x2"])
    tasks = {
        "binary": ppl.read_choices(rows),
        "ce": ppl.read_choices(equivalents, certainty_equivalent="ce"),
    }
    theories = [THEORIES[name] for name in ("cpt", "salience", "random")]
    selection = ForwardSelection(ppl.combine_choices(tasks), theories, {})
    assert list(selection.exclusions) == ["random"]
