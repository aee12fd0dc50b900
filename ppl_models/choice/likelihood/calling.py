"""How compiled code calls a person's likelihood.

A `PERSON` record holds the address of its kernel, so one compiled sampler serves every theory and
response. Addresses of data are confined to this package.
"""

import numpy as np

from custom_ops.jit.native import call_address, get_record_address, jit_inline, view_address
from ppl_models.arrays import FloatArray, Record

# What a kernel writes to `output`: one total, or one value for each of the person's rows.
TOTAL, LOG_LIKELIHOOD_BY_ROW, LOG_ODDS_BY_ROW = range(3)

# A cell's columns of a `(feature, row)` array, whose rows have the length `stride`.
TABLE = np.dtype([(name, np.intp) for name in ("address", "row_count", "feature_count", "stride")])
# `targets` is the address of each coefficient's parameter index.
PERSON = np.dtype(
    [(name, np.intp) for name in ("kernel", "cells", "cell_count", "row_count", "targets")]
    + [("work_size", np.intp), ("constants", TABLE)]
)
_PERSON_FIELD_COUNT = PERSON.itemsize // np.dtype(np.intp).itemsize


@jit_inline
def exchange_people(first: Record, second: Record) -> None:
    """Exchange the contents of two `PERSON` records."""
    left = view_address(get_record_address(first), _PERSON_FIELD_COUNT, np.intp)
    right = view_address(get_record_address(second), _PERSON_FIELD_COUNT, np.intp)
    for index in range(_PERSON_FIELD_COUNT):
        left[index], right[index] = right[index], left[index]


@jit_inline
def evaluate_person(
    person: Record, coefficients: FloatArray, work: FloatArray, output: FloatArray, mode: int
) -> None:
    """Evaluate a person's rows at `LANE_COUNT` coefficient vectors.

    Parameters
    ----------
    coefficients
        `(coefficient * LANE_COUNT,)`. A row's latent parameters are linear in them.
    work
        At least `person.work_size * LANE_COUNT` floats.
    output
        `(LANE_COUNT,)` for the mode `TOTAL`, and otherwise `(row * LANE_COUNT,)`. A total that
        overflowed is -inf.
    """
    addresses = coefficients.ctypes.data, work.ctypes.data, output.ctypes.data
    call_address(person.kernel, (get_record_address(person), *addresses, np.intp(mode)))
