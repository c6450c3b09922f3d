"""One-to-one matching by a table of scores."""

import numpy as np

UNASSIGNED = -1


def match_greedily(scores: np.ndarray, threshold: float) -> dict[int, int]:
    """Return a column for each row that gets one: the pairs that score above `threshold`, best first, one-to-one."""
    rows, columns = np.nonzero(scores > threshold)
    order = np.argsort(-scores[rows, columns], kind="stable")
    matches: dict[int, int] = {}
    used_columns = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in matches and column not in used_columns:
            matches[row] = column
            used_columns.add(column)
    return matches


def match_optimally(scores: np.ndarray, threshold: float) -> dict[int, int]:
    """Return a column for each row that gets one: the one-to-one pairs above `threshold` with the highest total.

    This is the Hungarian algorithm, which adds one row at a time along a shortest augmenting path. `threshold` must not
    be negative.
    """
    row_count, column_count = scores.shape
    # Columns of zero cost make room for every row.
    costs = np.zeros((row_count, max(row_count, column_count)))
    costs[:, :column_count] = np.where(scores > threshold, -scores, 0)
    assigned_rows = np.full(costs.shape[1], UNASSIGNED)
    prices = np.zeros(costs.shape[1])
    for row in range(row_count):
        _assign_row(row, costs, prices, assigned_rows)
    pairs = enumerate(assigned_rows.tolist())
    return {row: column for column, row in pairs if row != UNASSIGNED and costs[row, column] < 0}


def _assign_row(new_row: int, costs: np.ndarray, prices: np.ndarray, assigned_rows: np.ndarray) -> None:
    """Update `assigned_rows` and `prices`, so that each row has a column of its lowest cost minus price."""
    distances = costs[new_row] - prices
    previous_columns = np.full(len(prices), UNASSIGNED)
    is_visited = np.zeros(len(prices), bool)
    # Dijkstra's algorithm, from the new row to the nearest free column.
    while True:
        column = int(np.where(is_visited, np.inf, distances).argmin())
        is_visited[column] = True
        if assigned_rows[column] == UNASSIGNED:
            break
        reduced_costs = costs[assigned_rows[column]] - prices
        new_distances = distances[column] + reduced_costs - reduced_costs[column]
        is_shorter = ~is_visited & (new_distances < distances)
        distances[is_shorter] = new_distances[is_shorter]
        previous_columns[is_shorter] = column
    prices[is_visited] += distances[is_visited] - distances[column]

    while previous_columns[column] != UNASSIGNED:
        assigned_rows[column] = assigned_rows[previous_columns[column]]
        column = int(previous_columns[column])
    assigned_rows[column] = new_row
