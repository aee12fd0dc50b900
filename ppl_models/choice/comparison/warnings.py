"""Warnings about the convergence and the stability of a model selection."""

from collections import Counter

from ppl_models.choice.comparison.scores import Scores
from ppl_models.choice.comparison.selection import LCV_RULES
from ppl_models.errors import format_truncated_list

_MIN_SIGNIFICANT_Z_SCORE = 2


def describe_rule(scores: Scores, rule: str) -> str:
    if rule == "elpd":
        return "the most parsimonious model within one paired standard error of the best elpd"
    margin = "one standard error" if rule == "one_se" else f"{scores.dataset.attrs['threshold']:g}"
    return f"the most parsimonious model within {margin} of the best lcv"


def format_convergence_warning(scores: Scores) -> str:
    """Return a warning that names the unconverged models, or "" if all converged."""
    unconverged_names = scores.table.index[~scores.table["converged"]].tolist()
    if not unconverged_names:
        return ""
    return (
        "NOT CONVERGED: do not report this ranking. The Monte Carlo error of the scores of "
        f"{format_truncated_list(unconverged_names, 7)} is too large in at least one fold. "
        "Raise max_sweeps."
    )


def list_selection_warnings(scores: Scores) -> list[str]:
    table, selected, notes = scores.table, scores.select_winner(), []
    other_rules = LCV_RULES[: int(scores.is_binary)] if scores.rule == "elpd" else LCV_RULES
    for rule in other_rules:
        if (rule_winner := scores.select_winner(rule)) != selected:
            notes.append(f"The rules disagree: {describe_rule(scores, rule)} is {rule_winner}.")

    elpd_deficit, standard_error = -table["elpd_diff"][selected], table["dse"][selected]
    if elpd_deficit > 0:
        assessment = (
            "a clear lead"
            if elpd_deficit > _MIN_SIGNIFICANT_Z_SCORE * standard_error
            else "within the noise"
        )
        notes.append(
            f"By elpd the best model is {table['elpd'].idxmax()}, ahead of {selected} by "
            f"{elpd_deficit:.1f} with a standard error of {standard_error:.1f}: {assessment}."
        )

    winners = Counter(scores.split_winners)
    if set(winners) != {selected}:
        if scores.dataset.sizes["repeat"] > 1:
            counts = ", ".join(f"{name} in {count}" for name, count in winners.most_common())
            notes.append(f"The winner depends on the split. Of {winners.total()} splits: {counts}.")
        else:
            others = " or ".join(name for name in winners if name != selected)
            notes.append(
                f"The winner may depend on the split: without one of the folds it is {others}. "
                "Average over several splits with repeats."
            )
    return notes
