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
    apart = (codes + np.arange(columns)[:, None] * (codes.max() + 1)).ravel()
    orders = np.argsort(apart, kind="stable")
    is_first = np.r_[True, np.diff(apart[orders]) != 0, True]
    starts, ranks = np.flatnonzero(is_first), np.empty(len(apart), np.int16)
    ranks[orders] = np.repeat(starts[:-1] % rows * 2 + np.diff(starts), np.diff(starts))  # twice the mid-rank
    table = np.ascontiguousarray(ranks.reshape(columns, rows).T)
    most = np.where(is_ordered, 2 * rows, 1).astype(np.int16)

    distances = np.minimum(np.abs(np.diff(table, axis=0)), most)
    by_chance, differing = distances.sum(axis=0), np.count_nonzero(distances, axis=0)
    neighbours = table.take(orders.reshape(columns, rows).T % rows, axis=0).reshape(rows, -1)
    found = np.minimum(np.abs(np.diff(neighbours, axis=0)), np.tile(most, columns)).sum(
        axis=0, dtype=np.int32
    )
    links = 1 - found.reshape(columns, columns) / by_chance.clip(1)

    centred = (table - table.mean(axis=0)) * is_ordered
    centred /= np.linalg.norm(centred, axis=0).clip(1)
    # Not a matrix product, which would wake BLAS's threads.
    links = np.maximum(links, np.einsum("ra,rb", centred, centred) ** 2) * differing / (differing + _FEW_ROWS)
    links = np.maximum(links, links.T) * (1 - np.eye(columns))
    return links.max(axis=1), links.argmax(axis=1)
