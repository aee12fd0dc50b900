"""The response of each task."""

from ppl_models.data.tasks import (
    ALLOCATION,
    BINARY,
    CERTAINTY_EQUIVALENT,
    MENU,
    SWITCH_TYPES,
    Task,
)
from ppl_models.responses.base import Response
from ppl_models.responses.binary import BINARY_CHOICE
from ppl_models.responses.certainty_equivalent import CertaintyEquivalent
from ppl_models.responses.menu import MenuChoice
from ppl_models.responses.ordinal import OrdinalChoice
from ppl_models.responses.price_list import AnsweredList, SwitchPoint

_RESPONSES: dict[str, Response] = {
    BINARY: BINARY_CHOICE,
    MENU: MenuChoice(),
    ALLOCATION: MenuChoice(),
    CERTAINTY_EQUIVALENT: CertaintyEquivalent(),
    **dict.fromkeys(SWITCH_TYPES, SwitchPoint()),
}


def get_response(task: Task) -> Response:
    if task.response_type in _RESPONSES:
        return _RESPONSES[task.response_type]
    return (AnsweredList if task.is_list else OrdinalChoice)(task.level_count)
