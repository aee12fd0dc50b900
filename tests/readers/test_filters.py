import pytest

import ppl_models as ppl


@pytest.fixture
def read_filtered(write):
    """The cells of `column` that a filter leaves, and the notes."""

    def read_filtered(column, cells, **layout):
        names = dict.fromkeys(["subject", column])
        rows = [",".join(cell if name == column else "ann" for name in names) for cell in cells]
        lines = [f"{row},a,{k},1,0,1" for k, row in enumerate(rows)]
        text = "\n".join([",".join([*names, "choice,a_x1,a_p1,b_x1,b_p1"]), *lines])
        choices = ppl.read_choices(write("study.csv", text), person="subject", **layout)
        return [cells[int(k)] for k in choices.frame["a_x1"]], " ".join(choices.notes)

    return read_filtered


@pytest.mark.parametrize(
    ("column", "name"),
    [("subject", "person"), ("subject", "Subject"), ("problem", "problem"), ("block", "block")],
)
@pytest.mark.parametrize(("named", "other"), [("1.1", "1.10"), ("1.10", "1.1")])
def test_text_filter_distinguishes_decimal_labels(read_filtered, column, name, named, other):
    cells = [named, other, "2"]
    assert read_filtered(column, cells, where={name: named})[0] == [named]
    left, notes = read_filtered(column, cells, exclude={name: named})
    assert left == [other, "2"]
    assert f"does not cover '{other}'" in notes


def test_id_filter_matches_exact_spelling(read_filtered):
    assert read_filtered("subject", ["s1", "S1"], exclude={"person": "s1"})[0] == ["S1"]
    assert read_filtered("subject", ["1.10", "2"], exclude={"person": "1.1"})[0] == ["1.10", "2"]
    with pytest.raises(ppl.DataError, match=r"could be any of '1\.1', '1\.10'"):
        read_filtered("subject", ["1.1", "1.10", "2"], exclude={"person": 1.1})


def test_filter_normalizes_unambiguous_values(read_filtered):
    assert read_filtered("subject", ["S1", "7.0", "8"], exclude={"person": ["s1", 7]})[0] == ["8"]
    assert read_filtered("p", ["0.5", "0.50", "1"], where={"p": 0.5})[0] == ["0.5", "0.50"]
    assert read_filtered("frame", ["Gain", "gain", "loss"], exclude={"frame": "gain"})[0] == [
        "loss"
    ]
