"""From a sample and the exact counts to a record for each batch and column. One batch is a case of many."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dq_core.columns.privacy import PRIVATE_ROLES
from dq_core.columns.roles import Role
from dq_core.errors import DataError
from dq_core.metrics.plans import as_text
from dq_core.metrics.redaction import coarse
from dq_core.metrics.shapes import values as reading
from dq_core.metrics.shapes.links import LINKED_COLUMNS, LINKED_ROWS, strongest_links
from dq_core.metrics.shapes.record import (
    AT,
    KEPT,
    PRIVATE_BITS,
    QUANTILES,
    ROWS,
    Facet,
    Holds,
    Measure,
    blank,
)
from dq_core.metrics.shapes.tallies import Tally, commonest
from dq_core.metrics.shapes.values import Values, scrambled

SAMPLED_ROWS = 10_000
CLOCK_SLACK = 3600  # seconds, for summer time
LEAST_NAMED = 0.02, 5  # the share and the rows of a category whose label is stored
LEAST_TO_REPEAT = 8  # distinct rows, below which two batches may be equal by chance
_QUANTILES = slice(AT[QUANTILES[0]], AT[QUANTILES[-1]] + 1)
_NEW_EACH_TIME = (Role.SURROGATE_KEY, Role.CLOCK, Role.CALENDAR_PART)
_ROW_BITS = 0xFFFFFF
_HIGH = np.uint64(32)


@dataclass(frozen=True)
class Batches:
    """What was read of some batches.

    Attributes:
        batch: For each row of the sample, its batch.
        rows: Of each batch.
        counts: By column, the values of its :class:`Shape` in each batch.
        starts: In seconds on the wall clock of ``zone``, as are ``ends``, which are NaN if unknown.
    """

    sample: pa.Table
    batch: np.ndarray
    rows: np.ndarray
    counts: Mapping[str, Sequence[Mapping[str, float]]]
    starts: np.ndarray
    ends: np.ndarray
    zone: str


def name_digest(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


def value_keys(name: str, digests: np.ndarray) -> np.ndarray:
    return scrambled(digests ^ np.uint64(name_digest(name)))


class Description:
    """``records`` has a row for each batch, and a column for each of ``names``. The last is whole rows."""

    def __init__(
        self, batches: Batches, roles: Mapping[str, Role], redact: Collection[str], named: Collection[str]
    ) -> None:
        """``named`` are the columns whose common values may be stored."""
        self._batches, self._roles = batches, roles
        self.names = [*roles, ROWS]
        self.records = blank(len(batches.rows), len(self.names))
        self.records["rows"] = batches.rows[:, None]
        self._labels: dict[str, dict[int, str]] = {}
        self._ranks: dict[int, np.ndarray] = {}
        self._digests = np.zeros((2, len(batches.batch)), np.uint64)  # of rows, and of their content
        with np.errstate(all="ignore"):
            for place, name in enumerate(roles):
                self._column(place, name, name in named)
                self._counted(self.records[:, place], batches.counts[name])
            self._whole_rows(self.records[:, -1])
            self._links()
            found, is_whole = self.records["values"], self.records["sampled"][:, -1] == batches.rows
            found[:, -1, AT["repeats"]] = [
                each.get("repeats", np.nan) for each in batches.counts.get(ROWS, [{}])
            ]
            found[is_whole, :, AT["repeats"]] = found[is_whole, :, AT["copies"]]
        for place in (place for place, name in enumerate(roles) if name in redact):
            hide(self.records[:, place])

    def labels(self, batch: int, place: int) -> dict[int, str]:
        known, record = self._labels.get(self.names[place]), self.records[batch, place]
        if not known:
            return {}
        is_common = record["counts"][Facet.VALUE] >= _least_named(record["sampled"])
        return {key: known[key] for key in record["keys"][Facet.VALUE][is_common].tolist()}

    def _column(self, place: int, name: str, is_named: bool) -> None:
        records, column, role = (
            self.records[:, place],
            self._batches.sample[name].combine_chunks(),
            self._roles[name],
        )
        records["holds"] = reading.holds(column.type)
        try:
            values = reading.read(name, column, role, self._batches.zone)
        except (pa.ArrowException, DataError):  # its exact counts are still judged
            values = None
        if values is None or not len(values.distinct):
            return
        # As doubles, long integers would tie, and be ranked in the order of the rows.
        is_exact = values.measure == Measure.DIGITS or pa.types.is_integer(values.distinct.type)
        order = np.argsort(values.distinct.to_numpy() if is_exact else values.sizes)
        ranks = np.full(len(order) + 1, -1, np.int32)
        ranks[order] = np.arange(len(order))
        ranks = ranks.take(values.codes)
        has_value = ranks >= 0 if values.codes.min() < 0 else slice(None)
        tally = Tally(self._batches.batch[has_value], ranks[has_value], len(records))
        tally.codes = order[tally.codes]
        salted = value_keys(name, values.digests)
        self._describe(records, values, tally, salted >> _HIGH)
        if role in (Role.CLOCK, Role.CALENDAR_PART):
            records["keys"][:, Facet.VALUE] = records["counts"][:, Facet.VALUE] = 0
        elif role in PRIVATE_ROLES:
            records["keys"][:, Facet.VALUE] &= PRIVATE_BITS
        if is_named:
            common = np.unique(tally.codes[tally.counts >= _least_named(tally.totals[tally.batch])])
            found = values.distinct.take(common).to_pylist()
            is_boolean = pa.types.is_boolean(column.type)
            texts = [as_text(bool(each) if is_boolean else each)[:200] for each in found]
            self._labels[name] = dict(zip((salted[common] >> _HIGH).tolist(), texts, strict=True))
        self._digests[: 1 if role in _NEW_EACH_TIME else 2] += np.append(salted, np.uint64(0)).take(
            values.codes
        )
        if len(self._ranks) < LINKED_COLUMNS and len(values.distinct) > 1 and role != Role.FREE_TEXT:
            if values.measure == Measure.LENGTH:  # the order of texts of one length would be the rows' own
                ranks = np.append(np.argsort(np.argsort(salted)), -1)[values.codes]
            self._ranks[place] = ranks

    def _describe(self, records: np.ndarray, values: Values, tally: Tally, keys: np.ndarray) -> None:
        found, totals = records["values"], tally.totals
        records["sampled"], records["measure"] = totals, values.measure
        for name, flags in values.flags.items():
            found[:, AT[name]] = tally.share(flags[tally.codes]) if flags.any() else 0 / totals
        sizes = values.sizes[tally.codes]
        if values.measure == Measure.OFFSET:
            spans = self._batches.ends - self._batches.starts
            slack = np.where(spans < 23 * CLOCK_SLACK, 0, CLOCK_SLACK)
            sizes = sizes - self._batches.starts[tally.batch]
            found[:, AT["early"]] = tally.share(sizes < -slack[tally.batch])
            found[:, AT["late"]] = tally.share(sizes >= (spans + slack)[tally.batch]) + 0 * spans
        if values.measure != Measure.NOTHING:
            found[:, _QUANTILES] = tally.quantiles(sizes)
            records["is_whole"] = tally.share(sizes != np.rint(sizes)) == 0
        records["keys"][:, Facet.VALUE], records["counts"][:, Facet.VALUE] = tally.commonest(
            keys[tally.codes]
        )
        found[:, AT["commonest"]] = (records["counts"][:, Facet.VALUE, 0] - 1.0) / (totals - 1)
        found[:, AT["copies"]] = 1 - tally.sum() / totals
        # One over the chance that two rows have the same value, which does not depend on their number.
        found[:, AT["variety"]] = (totals * (totals - 1) + 2) / (
            tally.sum(tally.counts * (tally.counts - 1)) + 2
        )
        found[totals < 2, AT["commonest"]] = found[totals < 2, AT["variety"]] = np.nan
        for facet, facet_keys in values.keys.items():
            if facet == Facet.FORM:
                kept = tally.commonest_bits(facet_keys)
            else:
                grouped, facet_keys = tally.by(facet_keys)
                kept = grouped.commonest(facet_keys)
            records["keys"][:, facet], records["counts"][:, facet] = kept

    @staticmethod
    def _counted(records: np.ndarray, counts: Sequence[Mapping[str, float]]) -> None:
        names = ("present", "zero", "negative", "mean", "age", "distinct")
        present, zero, negative, mean, age, distinct = np.array(
            [[each.get(name, np.nan) for name in names] for each in counts]
        ).T
        found = records["values"]
        found[:, AT["missing"]] = 1 - present / records["rows"]
        found[:, AT["zero"]], found[:, AT["negative"]] = zero / present, negative / present
        found[:, AT["mean"]] = np.where(records["measure"] == Measure.AMOUNT, mean, np.nan)
        found[:, AT["age"]] = age
        found[:, AT["repeats"]] = 1 - distinct / present
        records["holds"][present == 0] = Holds.NO_VALUES

    def _whole_rows(self, records: np.ndarray) -> None:
        batch, batches = self._batches.batch, len(records)
        records["holds"], records["sampled"] = Holds.OTHER, np.bincount(batch, minlength=batches)
        if not self._digests[0].any():
            return
        for facet, digests in zip((Facet.VALUE, Facet.PATTERN), self._digests, strict=True):
            packed = np.sort(batch.astype(np.uint64) << np.uint64(46) | scrambled(digests) >> np.uint64(18))
            distinct = packed[np.r_[True, np.diff(packed) != 0]]
            owner = (distinct >> np.uint64(46)).astype(np.int64)
            is_least = np.arange(len(owner)) - owner.searchsorted(np.arange(batches))[owner] < KEPT
            kept = commonest(
                owner[is_least], distinct[is_least].astype(np.uint32), np.ones(is_least.sum(), int), batches
            )
            records["keys"][:, facet], records["counts"][:, facet] = kept
            if facet == Facet.VALUE:
                records["values"][:, AT["copies"]] = (
                    1 - np.bincount(owner, minlength=batches) / records["sampled"]
                )

        # Two samples of one batch differ, so a batch that was sampled is known by its exact numbers.
        digest = np.zeros(batches, np.uint64)
        np.add.at(digest, batch, scrambled(self._digests[1]))
        exact = self.records["values"][:, :-1][..., [AT["missing"], AT["zero"], AT["mean"]]]
        is_sampled, has_amounts = (
            records["sampled"] < records["rows"],
            np.isfinite(exact[..., -1]).any(axis=1),
        )
        exact = np.nan_to_num(exact).astype(np.float32).view(np.uint32).sum(axis=(1, 2), dtype=np.uint64)
        digest = np.where(is_sampled & has_amounts, scrambled(records["rows"]) + exact, digest)
        records["keys"][:, Facet.LENGTH] = (
            scrambled(digest[:, None] + np.arange(KEPT, dtype=np.uint64)) >> _HIGH
        )
        is_telling = records["counts"][:, Facet.PATTERN, LEAST_TO_REPEAT - 1]
        records["counts"][:, Facet.LENGTH] = is_telling[:, None] * (np.arange(KEPT) < LEAST_TO_REPEAT)
        records["keys"] = (records["keys"] & _ROW_BITS) * (records["counts"] > 0)

    def _links(self) -> None:
        if len(self._ranks) < 2:
            return
        # Chosen and ordered by their digests, so that the order in which an engine gives rows plays no part.
        packed = self._batches.batch.astype(np.uint64) << np.uint64(46) | scrambled(
            self._digests[0]
        ) >> np.uint64(18)
        order = packed.argsort()
        order = order[np.r_[True, np.diff(packed[order]) != 0]]
        starts = self._batches.batch[order].searchsorted(np.arange(len(self.records) + 1))
        places = np.array(list(self._ranks))
        is_ordered = ~np.isin(self.records["measure"][0, places], (Measure.NOTHING, Measure.LENGTH))
        digests = np.array([name_digest(self.names[each]) for each in places])
        chosen = order[np.arange(len(order)) - np.repeat(starts[:-1], np.diff(starts)) < LINKED_ROWS]
        ranks = np.array([each[chosen] for each in self._ranks.values()]) + 1
        for batch, own in enumerate(
            np.split(ranks, np.diff(starts).clip(max=LINKED_ROWS).cumsum()[:-1], axis=1)
        ):
            if own.shape[1] > 2:
                links, partners = strongest_links(own, is_ordered)
                self.records["values"][batch, places, AT["link"]] = links
                self.records["partner"][batch, places] = digests[partners]


def hide(records: np.ndarray) -> None:
    """Coarsen the numbers that are in a redacted column's own unit."""
    for name in (*QUANTILES, "mean", "age"):
        records["values"][..., AT[name]] = coarse(records["values"][..., AT[name]])
        records["bands"][..., AT[name]] = np.nan
    is_amount = records["measure"] == Measure.AMOUNT  # few enough to be guessed from their digests
    records["keys"][is_amount, Facet.VALUE] = records["counts"][is_amount, Facet.VALUE] = 0
    records["is_coarse"] = True


def _least_named(sampled: np.ndarray) -> np.ndarray:
    return np.maximum(LEAST_NAMED[0] * sampled, LEAST_NAMED[1])
