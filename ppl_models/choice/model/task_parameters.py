"""The parameters that a class has for its tasks: each one's noise, and its response's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ppl_models.data.tasks import Task
from ppl_models.inference.prior import Prior
from ppl_models.responses.registry import get_response
from ppl_models.theories.base import Theory
from ppl_models.theories.builtin import BuiltIn
from ppl_models.theories.choice_rule import LAPSE, PRECISION_PRIOR
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.random_preference import RANDOM_PREFERENCE

# The built-in theories whose noise parameter is not tau.
_NOISE_NAMES = {"dft": "theta", "priority": "error", "noisy_coding": "nu"}
# With one list per person, the likelihood is flat in tau from its true value upwards. The upper
# tail of `PRECISION_PRIOR` would then count noise as spread, and narrow people's intervals.
_LIST_PRECISION_PRIOR = Prior("Normal", mu=2.5, sigma=1)


def _get_noise_name(theory: Theory) -> str:
    return _NOISE_NAMES.get(theory.kind, "tau") if isinstance(theory, BuiltIn) else "tau"


def get_placeholder_value(parameter: Parameter) -> float:
    """Return the value of a noise parameter or of `lapse` where no answer depends on it."""
    return 0.0 if parameter.name == LAPSE.name else float(parameter.from_latent(0.0))


def list_response_parameters(theory: Theory, task: Task) -> list[Parameter]:
    """Return the response's parameters. One that has the name of the theory's gets a prefix."""
    taken = {parameter.name for parameter in theory.parameters}
    return [
        replace(p, name=f"response_{p.name}") if p.name in taken else p
        for p in get_response(task).select_parameters(theory)
    ]


def list_task_parameters(theory: Theory, task: Task) -> list[Parameter]:
    """Return the parameters of which each of several tasks has its own, without its name."""
    noise = [p for p in theory.parameters if p.name == _get_noise_name(theory)]
    return noise * get_response(task).uses_choice_rule + list_response_parameters(theory, task)


def list_class_parameters(theory: Theory, tasks: Sequence[Task]) -> list[tuple[Parameter, str]]:
    """Return all parameters of a class, each with its name without a task's."""
    uses_choice_rule = any(get_response(task).uses_choice_rule for task in tasks)
    unused = () if uses_choice_rule else (_get_noise_name(theory), LAPSE.name)
    common = [p for p in theory.parameters if p.name not in unused]
    if len(tasks) == 1:
        return [(p, p.name) for p in (*common, *list_response_parameters(theory, tasks[0]))]
    return [(p, p.name) for p in common if p.name != _get_noise_name(theory)] + [
        (replace(p, name=f"{p.name}_{task.name}"), p.name)
        for task in tasks
        for p in list_task_parameters(theory, task)
    ]


def list_parameter_aliases(theory: Theory, tasks: Sequence[Task]) -> dict[str, tuple[str, ...]]:
    """Return the names that mean each parameter, from the least specific to the most."""
    return {
        p.name: (stem, f"{theory.name}_{stem}", p.name, f"{theory.name}_{p.name}")
        for p, stem in list_class_parameters(theory, tasks)
    }


def select_list_priors(
    theory: Theory, tasks: Sequence[Task], preset: Mapping[str, Prior]
) -> dict[str, Prior]:
    """Return, by label, the priors that replace the default of a price list's `tau` in `preset`."""
    if isinstance(theory, BuiltIn) and theory.options.get("choice") == RANDOM_PREFERENCE:
        return {}  # its tau multiplies a risk parameter, not a value
    suffixes = (f"_{task.name}" * (len(tasks) > 1) for task in tasks if task.is_list)
    labels = (f"{theory.name}_tau{suffix}_mu" for suffix in suffixes)
    return {
        label: _LIST_PRECISION_PRIOR for label in labels if preset.get(label) == PRECISION_PRIOR
    }
