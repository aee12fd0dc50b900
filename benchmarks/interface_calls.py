"""The statements and commands that `benchmarks.interfaces` times, as its table shows them.

A statement may use what another assigns. `quiet` is a seed and no progress bar, and `two_chains`
adds `chains=2`. Every fit of choices has a fixed length, so that the large study ends in minutes:
`benchmarks.peers` and `benchmarks.scale` measure the time to convergence.
"""

# People and choices each, and people in the survey.
SIZES = {"small": (40, 60, 200), "large": (1000, 200, 20_000)}
MVS_POPULATION = {"beta_v": (-0.03, 0.015), "beta_s": (-0.002, 0.001), "mvs_tau": (0.8, 0.2)}
_CPT_POPULATION = {
    "alpha": (0.8, 0.1),
    "gamma": (0.6, 0.2),
    "delta": (0.8, 0.2),
    "lambda": (1.8, 0.2),
}
MIXTURE_POPULATION = MVS_POPULATION | _CPT_POPULATION | {"cpt_tau": (1.2, 0.2)}

# Each is fitted to a quarter of the people, with at most this many problems.
VARIANT_PROBLEM_COUNT = 20
RESPONSES = ("menu", "rating_1_to_5", "switch_a_to_b", "certainty_equivalent", "allocation")
_THEORIES = "salience regret disappointment tax priority dft cpt_maxmin"

_PLOTS = {
    "choices": "moments",
    "fit": "weighting value joint marginals class_probabilities predictive_by_problem "
    "predictive_by_person calibration traces histograms ranks prior_posterior correlations",
    "by_age": "effects",
    "result": "comparison leaderboard",
    "recovery": "recovered_people recovered_population coverage confusion",
    "answers": "pessimism scatter",
    "survey": "beliefs predictive_answers link_tests",
}

STATEMENTS = [
    "study = model.simulate(problems, population=MIXTURE_POPULATION, people=people, seed=1)",
    "choices = read_choices('choices.csv')",
    "choices.check()",
    "model.to_pymc(choices)",
    "fit = model.fit(choices, draws=250, **quiet)",
    "fit.population()",
    "fit.classes()",
    "table = fit.people()",
    "str(fit)",
    "fit.summarize_correlations()",
    "fit.summarize_risk_attitudes(stake=5)",
    "fit.summarize_risk_attitudes(by='person')",
    "fit.check_predictions()",
    "fit.check_prior_sensitivity()",
    "fit.person_draws()",
    "fit.predict()",
    "fit.predict(draws=100)",
    "fit.predict(new_people=True)",
    "fit.predict_values()",
    "fit.log_likelihood()",
    "fit.simulate(seed=1)",
    "fit.certainty_equivalents(holt_laury())",
    "fit.certainty_equivalents({10: 0.5, 0: 0.5}, people=True)",
    "fit.save('fit.nc')",
    "load('fit.nc')",
    "fit.report('report.html')",
    "by_age = ChoiceModel('mvs', formulas={'tau': '~ age'}).fit(choices, draws=50, **two_chains)",
    "by_age.effects()",
    "by_age.predict(new_people=True)",
    "pairs = read_choices('pairs.csv')",
    "retest = ChoiceModel('ev', formulas={'tau': '~ half + (half | person)'}).fit(pairs, draws=50, "
    "**two_chains)",
    "retest.summarize_reliability('half')",
    *(
        statement
        for name in RESPONSES
        for statement in (
            f"{name} = ChoiceModel('eut').fit('{name}.csv', draws=250, **two_chains)",
            f"{name}.predict()",
            f"{name}.log_likelihood()",
        )
    ),
    "combine_choices({'pairs': pairs, 'menus': menu.choices})",
    *(
        statement
        for name in _THEORIES.split()
        for statement in (
            f"{name} = ChoiceModel('{name}').fit(pairs, draws=250, **two_chains)",
            f"{name}.summarize_risk_attitudes(by='person')",
        )
    ),
    "noisy = ChoiceModel('noisy_coding').fit(pairs.frame.assign(a_x2=0, b_x2=0), draws=250, "
    "**two_chains)",
    "noisy.summarize_risk_attitudes(by='person')",
    "result = compare(choices, models=['mvs', 'ev'], folds=2, max_sweeps=400, **two_chains)",
    "result.table",
    "result.predictions()",
    "result.elpds",
    "select_model({'cpt+mvs': 0.675, 'cpt': 0.666})",
    "example_lotteries(), holt_laury(), eckel_grossman(), bomb_task(), gneezy_potters(9, 2, 0.6)",
    "recovery = recover(['mvs', 'random'], problems, population=MVS_POPULATION, people=people, "
    "studies=1, max_sweeps=200, **two_chains)",
    "describe(choices)",
    "moment_correlations(choices)",
    "moment_logit(choices, **quiet)",
    "order_effects(choices)",
    "classification_certainty(fit)",
    "parameter_correlations(fit)",
    "quadrant_shares(fit)",
    "problem_agreement(result)",
    *(
        f"export(table, 'people.{extension}', overwrite=True)"
        for extension in ("csv", "dta", "xlsx", "tex", "docx")
    ),
    "asked = SurveyModel().simulate(people=respondents, seed=1)",
    "answers = read_survey('survey.csv')",
    "describe_survey(answers).tests()",
    "survey = SurveyModel().fit(answers, **quiet)",
    "survey.summary()",
    "survey.summarize_link()",
    "survey.calibration()",
    "survey.people()",
    "survey.person_draws(range(200))",
    "survey.predictive_check()",
    "survey.importance_sampling()",
    "survey.simulate(seed=1)",
    "survey_sensitivity(answers, **quiet)",
    "survey.save('survey.nc')",
    "load('survey.nc')",
    "survey.report('survey.html')",
    *(
        f"plots.{name}({source}).savefig('figure.png')"
        for source, names in _PLOTS.items()
        for name in names.split()
    ),
]

DEMO = "ppl-models demo"
COMMANDS = [
    "python -c 'import ppl_models'",
    "python -c 'from ppl_models import read_choices'",
    "python -c 'from ppl_models import ChoiceModel'",
    "ppl-models --help",
    "ppl-models check choices.csv",
    "ppl-models fit choices.csv --theories mvs --draws 50 --chains 2 --seed 1 --out fit",
    "ppl-models compare choices.csv --theories ev --folds 2 --chains 2 --max-sweeps 400 "
    "--seed 1 --out cv",
    "ppl-models recover design.csv --theories ev --truth ev.toml --studies 1 --chains 2 "
    "--seed 1 --out plan",
    "ppl-models survey survey.csv --seed 1 --out survey",
    "ppl-models report fit.nc --out again.html",
    DEMO,
]
