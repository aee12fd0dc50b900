"""Small triangular systems, in place.

`matrix[:, :, index]` is the matrix, so that a stack of scalars and a stack of lanes share the code.
Only its first `size` rows and columns are read.
"""

from typing import Any

from custom_ops.jit.lanes import compute_log, compute_maximum, compute_sqrt
from custom_ops.jit.native import jit_inline

_MIN_RELATIVE_PIVOT = 1e-13


@jit_inline
def factorize_cholesky(matrix: Any, index: int, size: int) -> None:
    """Replace the lower triangle of a symmetric matrix by its Cholesky factor."""
    for column in range(size):
        for row in range(column, size):
            entry = matrix[row, column, index]
            minimum_pivot = _MIN_RELATIVE_PIVOT * entry
            for k in range(column):
                entry -= matrix[row, k, index] * matrix[column, k, index]
            if row == column:
                matrix[row, row, index] = compute_sqrt(compute_maximum(entry, minimum_pivot))
            else:
                matrix[row, column, index] = entry / matrix[column, column, index]


@jit_inline
def compute_log_determinant(matrix: Any, index: int, size: int, zero: Any) -> Any:
    """Return the log determinant of a triangular matrix. `zero` has the type of its elements."""
    total, product = zero, zero + 1
    for k in range(size):
        product *= matrix[k, k, index]
        if k % 8 == 7:  # before the product can overflow
            total, product = total + compute_log(product), zero + 1
    return total + compute_log(product)


@jit_inline
def multiply_lower(matrix: Any, index: int, size: int, vector: Any) -> None:
    for row in range(size - 1, -1, -1):
        entry = matrix[row, row, index] * vector[row]
        for k in range(row):
            entry += matrix[row, k, index] * vector[k]
        vector[row] = entry


@jit_inline
def multiply_transposed(matrix: Any, index: int, size: int, vector: Any) -> None:
    for row in range(size):
        entry = matrix[row, row, index] * vector[row]
        for k in range(row + 1, size):
            entry += matrix[k, row, index] * vector[k]
        vector[row] = entry


@jit_inline
def solve_lower(matrix: Any, index: int, size: int, vector: Any) -> None:
    """Invert `multiply_lower`."""
    for row in range(size):
        entry = vector[row]
        for k in range(row):
            entry -= matrix[row, k, index] * vector[k]
        # A reciprocal need not wait for the previous rows, as a division would.
        vector[row] = entry * (1 / matrix[row, row, index])


@jit_inline
def solve_transposed(matrix: Any, index: int, size: int, vector: Any) -> None:
    """Invert `multiply_transposed`."""
    for row in range(size - 1, -1, -1):
        entry = vector[row]
        for k in range(row + 1, size):
            entry -= matrix[k, row, index] * vector[k]
        vector[row] = entry * (1 / matrix[row, row, index])


@jit_inline
def sum_squares(vector: Any, size: int, total: Any) -> Any:
    """Add the squares of the first `size` elements to `total`."""
    for k in range(size):
        total += vector[k] * vector[k]
    return total
