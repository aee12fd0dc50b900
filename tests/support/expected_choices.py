"""Choices in a form that a test can state literally."""


def list_trials(choices):
    """Each row as (person, choice, a, b), where a lottery is {outcome: probability}."""
    lotteries = [
        [
            {x: round(p, 9) for x, p in zip(*option, strict=True) if p}
            for option in zip(*row, strict=True)
        ]
        for row in zip(
            choices.lotteries.outcomes.tolist(),
            choices.lotteries.probabilities.tolist(),
            strict=True,
        )
    ]
    frame = choices.frame
    return [
        (person, choice, *pair)
        for person, choice, pair in zip(frame["person"], frame["choice"], lotteries, strict=True)
    ]
