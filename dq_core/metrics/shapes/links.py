"""How closely each column follows another.

Sort the rows by one column. If another follows it, that one differs less between neighbours than between
any two rows. This is Chatterjee's coefficient (2021), with equality as the distance between texts.
"""

import numpy as np

LINKED_ROWS = 256  # of each batch
LINKED_COLUMNS = 40
_FEW_ROWS = 3  # a column that differs in so few shows no link


def strongest_links(
    batch: np.ndarray, ranks: np.ndarray, is_ordered: np.ndarray, batches: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each batch and column, its strongest link from 0 to 1, and the other column.

    Args:
        batch: Ascending. Within a batch, the rows are in a random order.
        ranks: A row for each column, from 0.
    """
    columns = len(ranks)
    links = np.zeros((batches, columns, columns), np.float32)
    starts = np.flatnonzero(np.r_[True, batch[1:] != batch[:-1]])
    ordered, texts = np.flatnonzero(is_ordered), np.flatnonzero(~is_ordered)
    back = np.argsort(np.r_[ordered, texts])
    rows = np.ascontiguousarray(ranks[np.r_[ordered, texts]].T, np.float32)

    def steps(sorted_rows: np.ndarray) -> np.ndarray:
        distances = np.abs(np.diff(sorted_rows, axis=0, prepend=sorted_rows[:1]))
        distances[starts] = 0
        np.minimum(distances[:, len(ordered) :], 1, out=distances[:, len(ordered) :])
        return distances

    distances = steps(rows)
    by_chance = np.add.reduceat(distances, starts)
    doubt = _FEW_ROWS * by_chance / np.add.reduceat(distances > 0, starts, dtype=np.float32).clip(1)
    position = np.arange(len(batch))
    for column, rank in enumerate(ranks):
        order = np.sort((batch * (rank.max() + 1) + rank) * len(batch) + position) % len(batch)
        found = np.add.reduceat(steps(rows.take(order, axis=0)), starts)
        links[batch[starts], column] = ((by_chance - found) / (by_chance + doubt).clip(1))[:, back]
    links = np.maximum(links, links.transpose(0, 2, 1)) * (1 - np.eye(columns, dtype=np.float32))
    return links.max(axis=2), links.argmax(axis=2)
