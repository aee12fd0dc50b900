"""Time one statement of `benchmarks.interfaces`, in a process that has only imported the models."""

import os
import pickle
import resource
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numba.core import event

import ppl_models as ppl
from benchmarks import interface_calls
from benchmarks.responses.designs import build_designs, draw_lotteries, simulate_answers
from ppl_models import ChoiceModel

_MAX_REPEATED_SECONDS = 3


def write_inputs(directory: Path, size: str) -> None:
    """Write simulated choices, a design and a simulated survey to `directory`."""
    os.chdir(directory)
    namespace, rng = _build_namespace(size), np.random.default_rng(1)
    study = namespace["model"].simulate(
        namespace["problems"],
        population=interface_calls.MIXTURE_POPULATION,
        people=namespace["people"],
        seed=1,
    )
    by_person = study.sample(frac=1, random_state=1).groupby("person")
    study["age"] = rng.integers(18, 80, namespace["people"])[by_person.ngroup().sort_index()]
    study["trial"] = by_person.cumcount() + 1
    study = study.filter(regex="^(?!true_)")
    study.to_csv("choices.csv", index=False)
    study.drop(columns="choice").to_csv("design.csv", index=False)
    Path("ev.toml").write_text("[population]\ntau = [0.8, 0.2]\n")
    answers = ppl.SurveyModel().simulate(people=namespace["respondents"], seed=1)
    answers.frame.to_csv("survey.csv", index=False)
    count, people = interface_calls.VARIANT_PROBLEM_COUNT, namespace["people"] // 4
    designs = build_designs(count, [10] * (count // 5), steps=20)
    for name in interface_calls.RESPONSES:
        simulate_answers(designs[name], people).to_csv(f"{name}.csv", index=False)
    pairs = draw_lotteries(count, "ab", rng).assign(half=np.resize(["odd", "even"], count))
    simulate_answers(pairs, people).to_csv("pairs.csv", index=False)


def measure_statement(
    directory: Path, size: str, statement: str
) -> tuple[float, float | None, float, int]:
    """Return the first and repeated call's CPU seconds, the peak MB, and the compilation count."""
    os.chdir(directory)
    code, namespace = compile(statement, "statement", "exec"), _build_namespace(size)
    assigned, assigns, _ = statement.partition(" = ")
    for name in code.co_names:
        if name in dir(ppl):
            namespace[name] = getattr(ppl, name)
        elif name != assigned and (pickle_path := Path(f"{name}.pickle")).exists():
            with pickle_path.open("rb") as file:
                namespace[name] = pickle.load(file)

    def time_statement() -> float:
        start = sum(os.times()[:4])  # user and system time, of this process and its children
        exec(code, namespace)
        return sum(os.times()[:4]) - start

    with event.install_recorder("numba:compile") as compiled:
        first = time_statement()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    if assigns:
        with Path(f"{assigned}.pickle").open("wb") as output:
            pickle.dump(namespace[assigned], output)
    return (
        first,
        time_statement() if first < _MAX_REPEATED_SECONDS else None,
        peak,
        len(compiled.buffer) // 2,
    )


def _build_namespace(size: str) -> dict[str, Any]:
    for category in (ppl.ModelWarning, ppl.ConvergenceWarning):
        warnings.simplefilter("ignore", category)
    people, trials, respondents = interface_calls.SIZES[size]
    return vars(interface_calls) | {
        "people": people,
        "respondents": respondents,
        "problems": make_problems(trials),
        "model": ChoiceModel(["cpt", "mvs"]),
        "quiet": {"seed": 1, "progress": False},
        "two_chains": {"seed": 1, "progress": False, "chains": 2},
    }


def make_problems(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(2)
    x, p = rng.integers(-15, 21, (2, count)), rng.integers(1, 20, count) / 20
    sure = (p * x[0] + (1 - p) * x[1] + rng.normal(0, 1.5, count)).round(1)
    return pd.DataFrame(
        {"a_x1": x[0], "a_p1": p, "a_x2": x[1], "a_p2": 1 - p, "b_x1": sure, "b_p1": 1.0}
    )
