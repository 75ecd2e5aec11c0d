"""The passes over the rows that blending makes."""

import numpy as np

from toolkit.kernels.runtime.jit import kernel


@kernel
def sort_by_fold(labels: np.ndarray, order: np.ndarray, starts: np.ndarray) -> None:
    """Counting sort: afterwards `order[starts[f]:starts[f + 1]]` are the rows of fold f."""
    for fold in range(len(starts)):
        starts[fold] = 0
    for label in labels:
        starts[label] += 1
    for fold in range(1, len(starts)):
        starts[fold] += starts[fold - 1]
    for row in range(len(labels) - 1, -1, -1):
        starts[labels[row]] -= 1
        order[starts[labels[row]]] = row


@kernel
def gather_rows(
    outputs: np.ndarray, rows: np.ndarray, roots: np.ndarray, shift: np.ndarray, block: np.ndarray
) -> None:
    """`block[i, j] = roots[i] * (outputs[rows[i], j] - shift[j])`, for row-major outputs."""
    for i in range(len(rows)):
        source, target, root = outputs[rows[i]], block[i], roots[i]
        for j in range(len(shift)):
            target[j] = root * (source[j] - shift[j])


@kernel
def gather_columns(
    outputs: np.ndarray, rows: np.ndarray, roots: np.ndarray, shift: np.ndarray, block: np.ndarray
) -> None:
    """`gather_rows` for column-major outputs, as pandas keeps them. Both come transposed."""
    for j in range(len(shift)):
        source, target, centre = outputs[j], block[j], shift[j]
        for i in range(len(rows)):
            target[i] = roots[i] * (source[np.uint64(rows[i])] - centre)


@kernel
def solve_blocks(
    matrix: np.ndarray, chosen: np.ndarray, weights: np.ndarray, rows: np.ndarray, total: np.ndarray
) -> None:
    """Solve each row against its own block of a positive definite matrix, in place.

    With c the columns that `chosen[i]` marks and A = `matrix[c, c]`, row i becomes A⁻¹ `rows[i, c]`
    in those columns and 0 in the others, and `total[c, c]` gains `weights[i]` A⁻¹.
    """
    p = len(matrix)
    columns, inverse, given = np.empty(p, np.intp), np.empty((p, p)), np.empty(p)
    for i in range(len(rows)):
        size = 0
        for j in range(p):
            if chosen[i, j]:
                columns[size], given[size] = j, rows[i, j]
                size += 1
            rows[i, j] = 0.0
        for a in range(size):
            for b in range(size):
                inverse[a, b] = matrix[columns[a], columns[b]]
        for k in range(size):  # Gauss-Jordan elimination, which here needs no pivoting
            reciprocal = 1 / inverse[k, k]
            inverse[k, k] = 1.0
            for b in range(size):
                inverse[k, b] *= reciprocal
            for a in range(size):
                if a != k:
                    multiple = inverse[a, k]
                    inverse[a, k] = 0.0
                    for b in range(size):
                        inverse[a, b] -= multiple * inverse[k, b]
        for a in range(size):
            for b in range(size):
                rows[i, columns[a]] += inverse[a, b] * given[b]
                total[columns[a], columns[b]] += weights[i] * inverse[a, b]
