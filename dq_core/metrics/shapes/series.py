"""The series that are judged: each statistic of each column, and what its tallies say."""

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa

from dq_core.metrics.shapes.record import AT, KEPT, LEVELS, PRIVATE_BITS, SHARES, Facet, Holds

USUAL = 0.6, 0.02  # a usual key is in this share of batches, and has this share of their rows
ALIKE_IN_SIZE = 3  # the factor between two samples whose share of copies can be compared

# What a tally gives: each usual key's share, three shares of its other keys, and the distance of all the
# usual keys' shares from their means.
TALLIED = ("usual", "new", "largest new", "largest rare", "mix")
NAMES = (*SHARES, *LEVELS, *TALLIED)
CODE = {name: code for code, name in enumerate(NAMES)}


@dataclass
class Series:
    """A column for each series. The last row is the batch being judged; NaN is out of the baseline.

    Attributes:
        sizes: How many rows stand behind each value.
        place: Of the table's column.
        code: Of the statistic's name.
        facet: Of the tally, or -1.
        key: Of a usual key; or of the one that is the largest today.
    """

    values: np.ndarray
    sizes: np.ndarray
    place: np.ndarray
    code: np.ndarray
    facet: np.ndarray
    key: np.ndarray

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, chosen: np.ndarray) -> "Series":
        return Series(*(getattr(self, each.name)[..., chosen] for each in fields(self)))

    def __add__(self, other: "Series") -> "Series":
        return Series(
            *(np.hstack([getattr(self, each.name), getattr(other, each.name)]) for each in fields(self))
        )

    def named(self, *names: str) -> np.ndarray:
        chosen = np.zeros(len(NAMES), bool)
        chosen[[CODE[name] for name in names]] = True
        return chosen[self.code]


def series_of(records: np.ndarray, usable: np.ndarray) -> Series:
    """Both have a row for each batch, today's last, and a column for each of the table's."""
    today = records[-1]
    alike = usable & (records["holds"] == today["holds"]) & (records["measure"] == today["measure"])
    return _statistics(records, usable, alike) + _tallied(records, alike & (records["sampled"] > 0))


def _statistics(records: np.ndarray, usable: np.ndarray, alike: np.ndarray) -> Series:
    is_known = np.isfinite(records["values"][-1])
    is_known[:, AT["repeats"]] &= (
        records["sampled"][-1, -1] < records["rows"][-1, -1]
    )  # else they are the copies
    place, code = np.nonzero(is_known)
    rows, sampled = records["rows"], records["sampled"].astype(float)
    values, known = records["values"][:, place, code], alike[:, place]
    present = rows * (1 - records["values"][..., AT["missing"]])
    sizes = np.where(
        np.isin(code, [AT["zero"], AT["negative"], AT["mean"]]), present[:, place], sampled[:, place]
    )
    is_missing, is_copies = code == AT["missing"], code == AT["copies"]
    sizes[:, is_missing] = rows[:, place[is_missing]]
    known[:, is_missing] = (usable & (records["holds"] != Holds.NO_COLUMN))[:, place[is_missing]]
    # The more rows, the more of them meet by chance. Only where none ever did are all batches comparable.
    copies, ratio = values[:, is_copies], sizes[:, is_copies] / sizes[-1, is_copies]
    never = ~(known[:-1, is_copies] & (copies[:-1] > 0)).any(axis=0)
    known[:, is_copies] &= (ratio > 1 / ALIKE_IN_SIZE) & ((ratio < ALIKE_IN_SIZE) | never)
    values = np.where(known & np.isfinite(values), values, np.nan)
    return Series(values, sizes.clip(1), place, code, np.full(len(place), -1), np.zeros(len(place), np.int64))


def _tallied(records: np.ndarray, usable: np.ndarray) -> Series:
    batches, tallies = len(records), records.shape[1] * len(Facet)
    counts = (records["counts"] * (usable & usable[-1])[..., None, None]).reshape(batches, tallies, KEPT)
    sampled = np.repeat(records["sampled"], len(Facet), axis=1).clip(1).astype(float)
    entries = np.flatnonzero(counts)
    batch, tally = np.divmod(entries // KEPT, tallies)
    count = counts.ravel()[entries].astype(float)
    coded = pa.array(tally << 32 | _comparable_keys(records).ravel()[entries]).dictionary_encode()
    # Most keys come in every batch, so it is quicker to hash them all and to sort the distinct ones.
    names, places = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    key = places[coded.indices.to_numpy()]
    owner = names >> 32

    known = counts[..., 0] > 0
    earlier = known[:-1].sum(axis=0).clip(1)[owner]
    is_past = batch < batches - 1
    is_usual = np.bincount(key, is_past, len(names)) >= USUAL[0] * earlier
    is_usual &= np.bincount(key, is_past * count / sampled[batch, tally], len(names)) >= USUAL[1] * earlier
    is_usual &= known[-1, owner] & (owner < tallies - len(Facet))  # whole rows have no usual keys
    # A key that a full tally lacks has at most the rows of the last that it kept.
    usual = counts[:, owner[is_usual], -1].astype(float)
    chosen = is_usual[key]
    usual[batch[chosen], (is_usual.cumsum() - 1)[key[chosen]]] = count[chosen]
    found = _series("usual", usual, sampled[:, owner[is_usual]], known, owner[is_usual], names[is_usual])

    shares = np.nan_to_num(found.values)
    distances = np.abs(shares - shares[:-1].sum(axis=0) / earlier[is_usual]) / 2
    mixed, starts = np.unique(owner[is_usual], return_index=True)
    if len(mixed):
        distances = np.add.reduceat(distances, starts, axis=1).clip(max=1) * sampled[:, mixed]
        whole = mixed % len(Facet) <= Facet.PATTERN
        found += _series("mix", distances, sampled[:, mixed], known, mixed, 0 * mixed)[whole]

    first = np.full(len(names), batches)
    first[key[::-1]] = batch[::-1]
    is_new, cell, live = first[key] == batch, batch * tallies + tally, np.flatnonzero(known[-1])
    # Nearly all is new in the first batches, which says nothing about later ones.
    position = known.cumsum(axis=0)
    is_settled = known & (position > np.maximum(1, position[-1] // 4))
    is_form = np.arange(tallies) % len(Facet) == Facet.FORM  # a row may have several of these keys
    new = np.bincount(cell, count * is_new, known.size).reshape(known.shape)
    kept = np.where(is_form, sampled, counts.sum(axis=2)).clip(1)
    # A column that once changed its format says nothing of how much may be new today.
    is_wholesale = (new > kept / 2) & is_settled & (np.arange(tallies) % len(Facet) != Facet.VALUE)
    is_wholesale[-1] = False
    is_settled &= ~is_wholesale | (is_wholesale.sum(axis=0) > 1)
    for name, among, valid in (("largest new", is_new, is_settled), ("largest rare", ~chosen, known)):
        largest, which = np.zeros(known.size), np.zeros(known.size, np.int64)
        backwards = np.flatnonzero(among)[::-1]  # the commonest comes first, so it is written last
        largest[cell[backwards]], which[cell[backwards]] = count[backwards], names[key[backwards]]
        largest = largest.reshape(known.shape)
        if name == "largest new":
            new[:, is_form] = largest[:, is_form]
            found += _series("new", new[:, live], kept[:, live], valid, live, which[-tallies:][live])
        # Among values that never repeat, one is always the largest.
        beyond_one = (largest - ~is_form)[:, live].clip(0)
        found += _series(name, beyond_one, sampled[:, live], valid, live, which[-tallies:][live])
    return found


def _comparable_keys(records: np.ndarray) -> np.ndarray:
    """A column may be taken for private in some batches only. Its digests are then cut short in all."""
    keys = records["keys"].copy()
    largest = keys[:, :, Facet.VALUE].max(axis=2)
    keys[:, ((largest > 0) & (largest <= PRIVATE_BITS)).any(axis=0), Facet.VALUE] &= PRIVATE_BITS
    return keys


def _series(
    name: str, counts: np.ndarray, sizes: np.ndarray, known: np.ndarray, tally: np.ndarray, keys: np.ndarray
) -> Series:
    values = np.where(known[:, tally], counts / sizes, np.nan)
    place, facet = np.divmod(tally, len(Facet))
    return Series(values, sizes, place, np.full(len(tally), CODE[name]), facet, keys & 0xFFFFFFFF)
