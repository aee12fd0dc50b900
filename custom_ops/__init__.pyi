from .survey.ops import log_g as log_g
from .survey.ops import risk_aversion as risk_aversion
