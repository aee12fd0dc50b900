"""Forward differences of a person's likelihood, with one displaced input in each lane."""

import math

from custom_ops.jit.lanes import LANE_COUNT
from custom_ops.jit.native import jit_inline
from ppl_models.arrays import FloatArray

# The last lane is not displaced.
DISPLACED_LANES = LANE_COUNT - 1
# In conditional SDs, and on the latent scale. Both must be far above the rounding error of float32.
_RELATIVE_DIFFERENCE, _MAX_DIFFERENCE = 0.01, 0.005


@jit_inline
def compute_difference(precision: float) -> float:
    """Return the displacement of an input whose conditional precision is about `precision`."""
    return min(_RELATIVE_DIFFERENCE / math.sqrt(precision), _MAX_DIFFERENCE)


@jit_inline
def write_displaced_inputs(
    point: FloatArray, differences: FloatArray, count: int, first: int, inputs: FloatArray
) -> int:
    """Write `point` to every lane, and displace the inputs from `first` on, one in each lane.

    Returns the index after the last displaced input.
    """
    for k in range(count):
        for lane in range(LANE_COUNT):
            inputs[k * LANE_COUNT + lane] = point[k]
    stop = min(first + DISPLACED_LANES, count)
    for k in range(first, stop):
        inputs[k * LANE_COUNT + k - first] += differences[k]
    return stop
