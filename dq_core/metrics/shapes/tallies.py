"""Statistics of one column in many batches at once, from how often each batch has each value."""

import numpy as np

from dq_core.metrics.shapes.record import KEPT

_MOST = (1 << 14) - 1  # rows in a batch's sample
_MIDDLE = np.linspace(0.25, 0.75, 15)
# The shares of rows beyond the bottom, low and lower quantiles. Two odd rows move none of them.
_TAILS, _ODD_ROWS = np.array([0, 0.025, 0.1]), 2


class Tally:
    """An entry for each batch and value that occur together, in the order of the batch, then the code."""

    def __init__(
        self, batch: np.ndarray, codes: np.ndarray, batches: int, weights: np.ndarray | None = None
    ) -> None:
        width = int(codes.max(initial=0)) + 1
        cells = batch * width + codes
        if batches * width <= 4 * len(cells):
            counts = np.bincount(cells, weights)
            cells = np.flatnonzero(counts)
            counts = counts[cells]
        elif weights is None:
            cells, counts = np.unique(cells, return_counts=True)
        else:
            cells, places = np.unique(cells, return_inverse=True)
            counts = np.bincount(places, weights)
        self.batch, self.codes = np.divmod(cells, width)
        self.counts, self.batches = counts.astype(np.int64), batches
        self.totals = self.sum(self.counts)

    def sum(self, weights: np.ndarray | None = None) -> np.ndarray:
        """By batch, a number for each entry; by default the entries themselves."""
        return np.bincount(self.batch, weights, self.batches)

    def share(self, flags: np.ndarray) -> np.ndarray:
        """By batch, the share of rows whose entry is flagged."""
        return self.sum(self.counts * flags) / self.totals

    def quantiles(self, sizes: np.ndarray) -> np.ndarray:
        """A row for each batch. ``sizes`` has a number for each entry, ascending within a batch.

        The middle is a trimmed mean, which moves smoothly where the median of few values would jump.
        """
        counts = self.counts * np.isfinite(sizes)
        totals = self.sum(counts)[:, None]
        beyond = np.minimum(np.maximum(totals * _TAILS // 1, _ODD_ROWS), (totals - 1) // 2)
        ranks = np.hstack([beyond, totals - 1 - beyond[:, ::-1], totals * _MIDDLE // 1])
        entries = counts.cumsum().searchsorted(ranks + totals.cumsum(axis=0) - totals, "right")
        found = np.where(totals > 0, sizes[entries.clip(max=len(sizes) - 1)], np.nan)
        return np.column_stack([found[:, :3], found[:, 6:].mean(axis=1), found[:, 3:6]])

    def by(self, keys: np.ndarray) -> tuple["Tally", np.ndarray]:
        """The tally of a key that each value has, and the key of each of its entries."""
        distinct, codes = np.unique(keys, return_inverse=True)
        tally = Tally(self.batch, codes[self.codes], self.batches, self.counts)
        return tally, distinct[tally.codes]

    def commonest(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``keys`` has 32 bits for each entry."""
        return commonest(self.batch, keys, self.counts, self.batches)

    def commonest_bits(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each value has several keys, as the bits of a number."""
        tally, masks = self.by(masks)
        bits = np.unpackbits(masks.astype("<u8")[:, None].view(np.uint8), axis=1, bitorder="little")
        entries, keys = np.nonzero(bits)
        tally = Tally(tally.batch[entries], keys, self.batches, tally.counts[entries])
        return tally.commonest(tally.codes)


def commonest(
    batch: np.ndarray, keys: np.ndarray, counts: np.ndarray, batches: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each batch's commonest keys and their counts. Ties go to the least key, in every batch alike."""
    packed = ((batch << 14 | _MOST - counts).astype(np.uint64) << np.uint64(32)) | keys.astype(np.uint64)
    packed.sort()
    starts = packed.searchsorted(np.arange(batches, dtype=np.uint64) << np.uint64(46))
    places = starts[:, None] + np.arange(KEPT)
    is_kept = places < np.append(starts[1:], len(packed))[:, None]
    kept = np.append(packed, np.uint64(0))[np.where(is_kept, places, -1)]
    return kept.astype(np.uint32), is_kept * (_MOST - (kept >> np.uint64(32) & np.uint64(_MOST)))
