from .choice.analyses.agreement import problem_agreement as problem_agreement
from .choice.analyses.description import describe as describe
from .choice.analyses.description import moment_correlations as moment_correlations
from .choice.analyses.heterogeneity import classification_certainty as classification_certainty
from .choice.analyses.heterogeneity import parameter_correlations as parameter_correlations
from .choice.analyses.heterogeneity import quadrant_shares as quadrant_shares
from .choice.analyses.logit import moment_logit as moment_logit
from .choice.analyses.order import order_effects as order_effects
from .choice.competition.comparison import Comparison as Comparison
from .choice.competition.comparison import Comparisons as Comparisons
from .choice.competition.run import compare as compare
from .choice.competition.selection import select_model as select_model
from .choice.fit import ChoiceFit as ChoiceFit
from .choice.fit import load as load
from .choice.model import ChoiceModel as ChoiceModel
from .choice.sampler.step import ChoiceStep as ChoiceStep
from .data.choices import Choices as Choices
from .data.examples import example_lotteries as example_lotteries
from .data.standard_layout import read_choices as read_choices
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import ModelWarning as ModelWarning
from .inference.prior import Prior as Prior
from .theories.builtin import CPT as CPT
from .theories.builtin import EUT as EUT
from .theories.builtin import MVS as MVS

__version__: str
