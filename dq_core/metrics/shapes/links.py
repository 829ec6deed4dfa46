"""How closely each column follows another.

Sort the rows by one column. If another follows it, that one differs less between neighbours than between
any two rows. This is Chatterjee's coefficient (2021), with equality as the distance between texts. Between
two ordered columns, the square of Spearman's counts too, as it needs fewer rows.
"""

import numpy as np

LINKED_ROWS = 200  # of each batch
LINKED_COLUMNS = 40
_FEW_ROWS = 3  # a column that differs in so few shows no link


def strongest_links(codes: np.ndarray, is_ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of one batch, its strongest link from 0 to 1, and the other column.

    ``codes`` has a row for each column, and the table's rows in a random order.
    """
    columns, rows = codes.shape
    # NumPy sorts 16 bits by radix. A large table's codes are wider.
    orders = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    places = (orders + rows * np.arange(columns)[:, None]).ravel()
    is_first = np.ones(len(places) + 1, bool)
    is_first[1:-1] = np.diff(codes.ravel()[places]) != 0
    is_first[::rows] = True
    starts, ranks = np.flatnonzero(is_first), np.empty(len(places), np.int16)
    ties = np.diff(starts)
    ranks[places] = np.repeat(starts[:-1] % rows * 2 + ties, ties)  # twice the mid-rank
    table = np.ascontiguousarray(ranks.reshape(columns, rows).T)
    most = np.where(is_ordered, 2 * rows, 1).astype(np.int16)

    distances = np.minimum(np.abs(np.diff(table, axis=0)), most)
    by_chance, differing = distances.sum(axis=0), np.count_nonzero(distances, axis=0)
    neighbours = table.take(orders.T, axis=0).reshape(rows, -1)
    found = np.minimum(np.abs(np.diff(neighbours, axis=0)), np.tile(most, columns)).sum(
        axis=0, dtype=np.int32
    )
    links = 1 - found.reshape(columns, columns) / by_chance.clip(1)

    centred = (table.T - np.float32(rows)) * is_ordered[:, None]
    centred = np.ascontiguousarray(centred / np.linalg.norm(centred, axis=1).clip(1)[:, None])
    # Not a matrix product, which would wake BLAS's threads.
    links = np.maximum(links, np.einsum("ar,br", centred, centred) ** 2) * differing / (differing + _FEW_ROWS)
    links = np.maximum(links, links.T) * (1 - np.eye(columns))
    return links.max(axis=1), links.argmax(axis=1)
