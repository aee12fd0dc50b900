"""The argument parser of `ppl-models`. It imports no model, so that --help is fast."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ppl_models.version import __version__

_RESUME_EPILOG = "Each finished fit is stored in DIR/fits. Repeat the command to resume."
_RESPONDERS_HELP = "also fit outliers who always gave one answer"


def parse_number_or_estimate(text: str) -> float | None:
    return None if text == "estimate" else float(text)


def _add_input_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    formats = "text, Excel, Stata, SPSS, Parquet or R"
    add("files", nargs="+", type=Path, metavar="FILE", help=formats)
    add("--mapping", type=Path, default=None, metavar="TOML", help="its layout; check drafts one")


def _add_model_options(command: argparse.ArgumentParser, theories: str) -> None:
    add = command.add_argument_group("model").add_argument
    theories_help = (
        "with commas, any of cpt, mvs, eut, ev, random, salience, regret, disappointment, tax, "
        "priority, noisy_coding, dft and cpt_RULE for a reference rule; compare also takes all "
        "(default: %(default)s)"
    )
    add("--theories", default=theories, metavar="LIST", help=theories_help)
    add("--priors", choices=["default", "paper"], default="default", help="paper: appendix D.4")
    add("--weighting", metavar="FORM", help="log_odds, tk, prelec1, prelec2, power or linear")
    add("--utility", metavar="FORM", help="power, crra, exponential, expo_power or linear")
    add("--choice", metavar="RULE", help="logit, probit, contextual or random_preference")
    add("--skewness", metavar="FORM", help="raw, standardised or none")
    add("--lapse", action="store_true", help="estimate how often people choose at random")
    add("--loss-weighting", action="store_true", help="weight losses with their own parameters")
    add("--loss-exponent", action="store_true", help="give losses their own alpha")
    references = "status_quo, maxmin, minmax, most_likely, expected_value, prospect or a column"
    add("--reference", metavar="RULE", help=references)
    add("--consumption", action="store_true", help="add the expected payoff to CPT's value")
    add("--ambiguity", action="store_true", help="read a_ambiguity and b_ambiguity")
    add("--rounding", action="store_true", help="round the priority heuristic's aspiration level")
    add("--fixed", action="append", metavar="NAME=X", help="hold a parameter at a value")
    add("--shared", action="append", metavar="NAME", help="one value for everyone")
    add("--free", action="append", metavar="NAME", help="estimate it even if it is unidentified")
    correlated_help = "correlate people's parameters (default: yes, unless --priors paper)"
    add("--correlated", action=argparse.BooleanOptionalAction, help=correlated_help)
    common_help = "one population for reference rules that are otherwise alike (default: yes)"
    add("--common-population", action=argparse.BooleanOptionalAction, help=common_help)
    add("--formula", action="append", metavar="TEXT", help='such as "lambda ~ condition + age"')


def _add_sampling_options(command: argparse.ArgumentParser, methods: Sequence[str] = ()) -> None:
    add = command.add_argument_group("sampling").add_argument
    add("--seed", type=int, metavar="N", help="the same seed gives the same result")
    if methods:
        add("--method", choices=methods, help="the first is the fast default")
        add("--draws", type=int, metavar="N", help="a fixed length per chain, converged or not")
    add("--max-sweeps", type=int, metavar="N", help="per chain, before giving up")
    add("--chains", type=int, metavar="N")
    add("--cores", type=int, metavar="N")


def _add_output_options(command: argparse.ArgumentParser, *, required: bool = True) -> None:
    add = command.add_argument_group("output").add_argument
    add("--out", type=Path, required=required, metavar="DIR", help="directory for the results")
    add("--overwrite", action="store_true", default=False, help="replace results in DIR")
    add("--no-report", dest="report", action="store_false", default=True, help="skip report.html")
    add("--no-progress", dest="progress", action="store_false", default=True)


def _add_column_options(command: argparse.ArgumentParser) -> None:
    description = "fit.nc stores only the columns that the fit uses, and those named here"
    group = command.add_argument_group("stored data", description).add_mutually_exclusive_group()
    group.add_argument("--keep-column", dest="keep_columns", action="append", metavar="NAME")
    group.add_argument("--keep-all-columns", dest="keep_columns", action="store_true")


def _add_demo_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--seed", type=int, metavar="N")
    _add_output_options(command, required=False)
    command.set_defaults(seed=0, out=None)


def _add_fit_options(command: argparse.ArgumentParser) -> None:
    _add_input_options(command)
    add = command.add_argument
    add("--reliability", metavar="COLUMN", help="correlate people's values between its levels")
    add("--keep-constant-responders", action="store_true", help=_RESPONDERS_HELP)
    _add_output_options(command)
    _add_column_options(command)
    _add_model_options(command, "cpt,mvs")
    _add_sampling_options(command, ["sweep", "nuts"])


def _add_compare_options(command: argparse.ArgumentParser) -> None:
    _add_input_options(command)
    add = command.add_argument
    add("--separately", action="store_true", help="each FILE is a data set of its own")
    add("--folds", type=int, metavar="N", help="default: 3")
    add("--repeats", type=int, metavar="N", help="average over this many splits (default: 1)")
    add("--hold-out", choices=["choices", "people"], help="default: some of each person's choices")
    add(
        "--rule",
        choices=["threshold", "one_se", "elpd"],
        help="how near the best a simpler model must be",
    )
    add("--keep-constant-responders", action="store_true", help=_RESPONDERS_HELP)
    add("--threshold", type=float, metavar="X", help="in lcv (default: 0.01)")
    _add_output_options(command)
    _add_column_options(command)
    _add_model_options(command, "cpt,mvs,eut")
    _add_sampling_options(command)
    command.epilog = _RESUME_EPILOG


def _add_recover_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help="the lotteries: a_x1, a_p1, ..., b_x1, ...")
    add("--truth", type=Path, required=True, metavar="TOML", help="the population to simulate")
    add("--people", type=int, metavar="N", help="in each study, unless FILE has a column person")
    add("--studies", type=int, metavar="N", help="default: 20")
    _add_output_options(command)
    _add_model_options(command, "cpt,mvs")
    _add_sampling_options(command)
    command.epilog = _RESUME_EPILOG


def _add_survey_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help="one row per person: heads, price")
    add(
        "--e",
        type=parse_number_or_estimate,
        metavar="X",
        help="a number (default: 0.01), or estimate",
    )
    add("--tosses", type=int, metavar="N", help="default: 10")
    add("--prize", type=float, metavar="X", help="what one head pays (default: 10)")
    for column in ("heads", "price", "person", "income", "risk-class"):
        add(f"--{column}", metavar="COLUMN", help="your name for this column")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--encoding", metavar="NAME", help="of a text file that is not Unicode, such as cp1252")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--no-labels", dest="labels", action="store_false", help="Stata's or SPSS's numbers")
    add("--by", action="append", metavar="COLUMN", help="also describe the groups of this column")
    _add_output_options(command)
    _add_column_options(command)
    _add_sampling_options(command, ["collapsed", "hybrid", "hybrid-slice", "nuts"])


def _add_report_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, metavar="FIT", help="a fit.nc, or the directory that holds it")
    add("--out", type=Path, default=None, metavar="PATH", help="default: report.html beside FIT")
    add("--overwrite", action="store_true", default=False, help="replace whatever is at PATH")


# Each command's options and purpose. `run_<name>` is in the module `commands.<name>`.
_COMMANDS = {
    "demo": (_add_demo_options, "fit simulated choices and show the truth beside"),
    "check": (_add_input_options, "read choices and check the design"),
    "fit": (_add_fit_options, "find which theory each person follows"),
    "compare": (_add_compare_options, "cross-validate every mixture of theories, and select one"),
    "recover": (_add_recover_options, "simulate a planned study, to see what it can measure"),
    "survey": (_add_survey_options, "estimate optimism, risk aversion and the consensus belief"),
    "report": (_add_report_options, "make the HTML report of a saved fit again"),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ppl-models",
        description="Measure risk preferences from choices between lotteries, or from a survey.",
        epilog="Exit codes: 0 done, 1 could not write, 2 bad input, 3 did not converge.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # Options that are left out are not passed on, so the defaults are those of the Python API.
    command = partial(commands.add_parser, argument_default=argparse.SUPPRESS)
    for name, (add_options, purpose) in _COMMANDS.items():
        add_options(command(name, help=purpose))
    return parser
