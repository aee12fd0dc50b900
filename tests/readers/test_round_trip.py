"""A random study, written in every layout and format, is read back as the same choices."""

import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import ppl_models as ppl
from tests.support.expected_choices import list_trials

GAMBLE = {"a": [("x", "p"), (0, "rest")], "b": "sure"}


def simulate_study(rng):
    """People switch once from a to b along the problems, so that a price list can hold them."""
    count = rng.integers(3, 7)
    sign = np.append([1, -1], rng.choice([1, -1], count - 2))
    problems = pd.DataFrame(
        {
            "problem": np.arange(1, count + 1),
            "x": sign * rng.choice(np.arange(101, 500_000), count, replace=False) / 100,
            "p": rng.integers(1, 4, count) / 4,
            "sure": sign * rng.integers(1, 900, count) / 10,
        }
    )
    ids = rng.choice(["007", "7x", "Zoë", "p-10", "Ωmega", "s.1"], rng.integers(2, 5), False)
    people = pd.DataFrame({"person": ids, "switch": rng.integers(0, count + 1, len(ids))})
    study = people.merge(problems, how="cross")
    study["choice"] = np.where(study["problem"] <= study["switch"], "a", "b")
    return study


def get_problems(study):
    return study[["problem", "x", "p", "sure"]].drop_duplicates()


def to_standard(study):
    columns = {"x": "a_x1", "p": "a_p1", "sure": "b_x1"}
    return study.rename(columns=columns).assign(a_x2=0, a_p2=1 - study["p"], b_p1=1), {}


def to_swapped_sides(study):
    flipped = study["problem"] % 2
    table = study.assign(flipped=flipped, choice=(study["choice"] == "a") ^ flipped.astype(bool))
    layout = {"codes": {"a": 1, "b": 0}, "swapped": {"flipped": 1}}
    return table.astype({"choice": int}), GAMBLE | layout


def to_unsigned(study):
    domain = np.where(study["x"] < 0, "loss", "gain")
    table = study.assign(x=study["x"].abs(), sure=study["sure"].abs(), domain=domain)
    return table, GAMBLE | {"loss_rows": {name: {"domain": "loss"} for name in ("x", "sure")}}


def to_counts(study):
    others = study.assign(choice=study["choice"].map({"a": "b", "b": "a"}), times=0)
    return pd.concat([study.assign(times=1), others]), GAMBLE | {"count": "times"}


def to_joined(study):
    return study[["person", "problem", "choice"]], GAMBLE | {"lotteries": get_problems(study)}


def to_person_rows(study):
    table = study.pivot(index="person", columns="problem", values="choice").add_prefix("Q")
    return table.reset_index(), GAMBLE | {"choice": "Q*", "lotteries": get_problems(study)}


def to_person_columns(study):
    table = study.pivot(index=["x", "p", "sure"], columns="person", values="choice")
    return table.reset_index(), GAMBLE | {"people_in": "columns", "choice": list(table)}


def to_price_list(study):
    lotteries = get_problems(study).drop(columns="problem")
    layout = {"choice": "switch", "price_list": "last a", "lotteries": lotteries}
    return study[["person", "switch"]].drop_duplicates(), GAMBLE | layout


def to_option_rows(study):
    rows = pd.concat([study.assign(alt="a"), study.assign(alt="b", x=study["sure"], p=1.0)])
    rows["picked"] = (rows["alt"] == rows["choice"]).astype(int)
    layout = {"option": "alt", "chosen": "picked", "a": GAMBLE["a"]}
    return rows.drop(columns=["choice", "sure"]), layout


def to_sampling_log(study):
    draws = [study.assign(deck="a", seen=study["x"].where(k < 4 * study["p"], 0)) for k in range(4)]
    log = pd.concat([*draws, study.assign(deck="b", seen=study["sure"])]).sort_index(kind="stable")
    return log.drop(columns=["x", "p", "sure"]), {"sampled": "deck", "payoff": "seen"}


def write_ztree(table, path):
    lines = []
    for treatment, rows in enumerate((table[:1], table[1:].iloc[:, ::-1]), start=1):
        text = rows.set_axis([1] * len(rows)).to_csv(sep="\t", index_label="Period")
        lines += [f"270107_0900\t{treatment}\tsubjects\t{line}\n" for line in text.splitlines()]
    path.write_text("".join(lines), "utf-8")


def write_zip(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data/study.csv", table.to_csv(index=False))


def convert_for_r(table):
    texts = dict.fromkeys(table.select_dtypes("str"), object)
    return table.astype(texts).set_axis(table.columns.astype(object), axis="columns")


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path),
    "tsv": lambda table, path: table.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "dat": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
    "txt": lambda table, path: table.to_csv(path, sep=" ", index=False),
    "json": lambda table, path: table.to_json(path, orient="records"),
    "xls": write_ztree,
    "zip": write_zip,
    "xlsx": lambda table, path: table.to_excel(path, index=False, startrow=1),
    "dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "sav": pyreadstat.write_sav,
    "parquet": lambda table, path: table.to_parquet(path),
    "feather": lambda table, path: table.to_feather(path),
    "rds": lambda table, path: rdata.write_rds(path, convert_for_r(table)),
    "RData": lambda table, path: rdata.write_rda(path, {"study": convert_for_r(table)}),
}
LAYOUTS = [
    *(to_standard, to_swapped_sides, to_unsigned, to_counts, to_joined),
    *(to_person_rows, to_person_columns, to_price_list, to_option_rows, to_sampling_log),
]


def count_choices(rows):
    return Counter((*row[:2], *(frozenset(lottery.items()) for lottery in row[2:])) for row in rows)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("convert_layout", LAYOUTS)
def test_study_round_trip(convert_layout, suffix, tmp_path):
    seed = [LAYOUTS.index(convert_layout), list(WRITERS).index(suffix)]
    study = simulate_study(np.random.default_rng(seed))
    if convert_layout is to_person_columns and suffix in ("dta", "sav"):
        study["person"] = "s" + study.groupby("person").ngroup().astype("str")  # valid variables
    table, layout = convert_layout(study)
    table = table.reset_index(drop=True).rename_axis(columns=None)
    WRITERS[suffix](table, path := tmp_path / f"study.{suffix}")
    expected = [
        (r.person, r.choice, {0: 1 - r.p, r.x: r.p}, {r.sure: 1}) for r in study.itertuples()
    ]
    assert count_choices(list_trials(ppl.read_choices(path, layout))) == count_choices(expected)
