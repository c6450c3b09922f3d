"""Smooths a series whose samples need not be evenly spaced."""

import numpy as np

# Added to the slope's and the curvature's moments, so that a sample without enough neighbors keeps its value.
RIDGE = 1e-9


def smooth_series(times: np.ndarray, values: np.ndarray, window: float, degree: int) -> np.ndarray:
    """Return the value at each time of a polynomial that is fitted to the samples around it, with parabolic weights.

    A polynomial of up to `degree` is unchanged, at the ends too, so the result does not lag.

    Args:
        times: The samples' times, in ascending order.
        values: A row for each sample.
        window: The total length of time that each fit covers. With 0, `values` are returned.
        degree: The polynomial's degree.
    """
    if window <= 0:
        return values
    exponents = np.arange(2 * degree + 1)
    signs = (-1) ** exponents
    coefficient_count = degree + 1
    # The two sides of each fit's normal equations, which start with the sample itself.
    time_moments = np.zeros((len(times), len(exponents)))
    time_moments[:, 0] = 1
    value_moments = np.zeros((len(times), coefficient_count, values.shape[1]))
    value_moments[:, 0] = values

    for offset in range(1, len(times)):
        distances = np.minimum((times[offset:] - times[:-offset]) / (window / 2), 1)
        weights = 1 - distances**2
        if not weights.any():
            break
        later_terms = weights[:, None] * np.vander(distances, len(exponents), increasing=True)
        earlier_terms = later_terms * signs
        time_moments[:-offset] += later_terms
        time_moments[offset:] += earlier_terms
        value_moments[:-offset] += later_terms[:, :coefficient_count, None] * values[offset:, None]
        value_moments[offset:] += earlier_terms[:, :coefficient_count, None] * values[:-offset, None]

    orders = exponents[:coefficient_count]
    matrices = time_moments[:, orders[:, None] + orders] + np.diag(np.where(orders > 0, RIDGE, 0))
    return np.linalg.solve(matrices, value_moments)[:, 0]
