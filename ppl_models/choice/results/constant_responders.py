"""People who give the same answer in every trial."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from ppl_models.choice.model.posterior import Posterior
from ppl_models.data.cells import format_quoted_list
from ppl_models.data.choices import Choices
from ppl_models.display.numbers import format_number
from ppl_models.errors import DataError

# The key in `idata.attrs` of the note on outlying constant responders.
OUTLIER_NOTE = "constant_responders"

_MIN_OTHER_PEOPLE = 5
_MAX_EXPECTED_COUNT = 0.001
_DRAW_COUNT = 200


def require_varied_answers(choices: Choices) -> None:
    """Raise a `DataError` if all answers are the same."""
    (task, *other_tasks), frame = choices.tasks, choices.frame
    answers = frame[task.answer_column]
    if (
        not other_tasks
        and (answers == answers.iloc[0]).all()
        and (task.is_pairwise or len(frame) > 1)
    ):
        raise DataError(
            f"Every answer is {answers.iloc[0]} ({choices}), so no preference "
            "can be estimated. Check that choice names the column of answers, and check codes."
        )


def find_outlying_responders(choices: Choices) -> pd.Index:
    """Return the ids of the constant responders whom the other people's answers do not predict.

    The reference is a beta-binomial distribution with the moments of the others' shares of a. Where
    it reaches 0 or 1, constant responders are the population's tail, and are not outliers.
    """
    people = choices.check().people
    constant, others = people[people["one_answer"]], people[~people["one_answer"]]
    mean = others["share_a"].mean()
    if not choices.is_binary:  # never switching in a list is the tail of its switch points
        return people.index[:0]
    if constant.empty or len(others) < _MIN_OTHER_PEOPLE or mean in (0, 1):
        return people.index[:0]
    binomial_part = (1 / others["choices"]).mean()
    excess = others["share_a"].var() / (mean * (1 - mean)) - binomial_part
    correlation = np.clip(excess / max(1 - binomial_part, 1e-9), 0.01, 0.99)
    concentration, counts = 1 / correlation - 1, constant["choices"]
    probability = betabinom.pmf(
        counts * constant["share_a"], counts, mean * concentration, (1 - mean) * concentration
    )
    return constant.index[probability * len(people) < _MAX_EXPECTED_COUNT]


def format_responders(ids: pd.Index) -> str:
    return f"People who always gave one answer: {len(ids):,} ({format_quoted_list(ids)})."


def format_shifts(included: Mapping[str, str], excluded: Mapping[str, str]) -> str:
    """Return the estimates with and without some people, by label, as a clause."""
    return ", ".join(
        f"{label} {value} against {excluded[label]}"
        for label, value in included.items()
        if label in excluded
    )


def list_constant_responder_notes(
    posterior: Posterior, choices: Choices, outlier_note: str
) -> list[str]:
    """Return `outlier_note`, if any, and a note on the fitted constant responders that it omits."""
    is_constant = choices.check().people["one_answer"].to_numpy()
    notes = [outlier_note] if outlier_note else []
    if outlier_note:
        is_constant = is_constant & ~choices.people.isin(find_outlying_responders(choices))
    if not is_constant.any():
        return notes
    spec = posterior.spec
    people = posterior.get_people(np.linspace(0, len(posterior) - 1, _DRAW_COUNT).astype(int))
    included: dict[str, str] = {}
    excluded: dict[str, str] = {}
    for c, latent_class in enumerate(spec.classes):
        is_member = people.membership == c
        if not (is_member & is_constant).any() or not (is_member & ~is_constant).any():
            continue
        latent = people.compute_latent(c, posterior.person_design)
        for means, mask in ((included, is_member), (excluded, is_member & ~is_constant)):
            values = latent_class.compute_data_values(latent[mask].mean(0), spec.scale)
            for parameter in latent_class.varying_parameters:
                means[latent_class.get_label(parameter.name)] = format_number(
                    float(values[parameter.name])
                )
    note = f"{format_responders(choices.people[is_constant])} They are part of this fit."
    if shifts := format_shifts(included, excluded):
        note += f" The sample's mean with them against without them is {shifts}."
    return [*notes, note]
