"""The rules by which versions are added, promoted, rolled back and pruned. Each gives the rows to write."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from .table import Versions
from .versions import NEVER, TICK, ModelVersion

KEPT_CHAMPIONS = 5  # earlier ones, and so how many rollbacks in a row are sure to work
KEPT_NEWEST = 5


def added(versions: Versions, new: ModelVersion, *, promote: bool) -> list[ModelVersion]:
    """It keeps the number that MLflow gave it, if any, unless another version has that number."""
    holder = versions.get(new.version)
    if not new.version or (holder and holder.identity != new.identity):
        new = replace(new, version=versions.next_number())
    return promoted(versions, new) if promote else [new]


def promoted(versions: Versions, chosen: ModelVersion) -> list[ModelVersion]:
    """The chosen version comes last."""
    now = versions.now()
    chosen = replace(chosen, is_champion=True, promoted_at=now + TICK, rolled_back_at=None)
    if (outgoing := versions.champion) is None:
        return [chosen]
    # In format 1, a champion that was chosen in MLflow has no time of promotion to be rolled back to.
    return [replace(outgoing, is_champion=False, promoted_at=outgoing.promoted_at or now), chosen]


def rolled_back(versions: Versions, restored: ModelVersion) -> list[ModelVersion]:
    *outgoing, restored = promoted(versions, restored)
    return [
        *(replace(each, promoted_at=None, rolled_back_at=restored.promoted_at) for each in outgoing),
        restored,
    ]


def earlier_champions(versions: Sequence[ModelVersion]) -> list[ModelVersion]:
    """Where one rollback after another would go."""
    earlier = [each for each in versions if each.promoted_at and not each.is_champion and not each.pruned_at]
    return sorted(earlier, key=lambda each: each.status_changed_at, reverse=True)


def pruned(versions: Versions, keep: Collection[int]) -> list[ModelVersion]:
    """Pins the versions to ``keep``, and marks those that no rule keeps."""
    stored = [each for each in versions.all() if not each.pruned_at]
    recent = {each.version for each in (*earlier_champions(stored)[:KEPT_CHAMPIONS], *stored[-KEPT_NEWEST:])}
    now, changed = versions.now(), []
    for each in stored:
        if each.pinned:
            continue
        if each.version in keep:
            changed.append(replace(each, pinned=True))
        elif not (each.is_champion or each.rolled_back_at or each.version in recent):
            changed.append(replace(each, pruned_at=now))
    return changed


def merged(versions: Versions, in_mlflow: Sequence[ModelVersion]) -> list[ModelVersion]:
    """What the table has to learn from MLflow: versions that it lacks, pins, and a champion."""
    stored = {each.identity: each for each in versions.all()}
    rows = dict(stored)
    numbers = {each.version for each in stored.values()}
    for theirs in in_mlflow:
        if (ours := rows.get(theirs.identity)) is None:
            number = max(numbers) + 1 if theirs.version in numbers else theirs.version
            numbers.add(number)
            # Whoever saved it did not tell this table of its pins.
            ours = replace(theirs, version=number, is_champion=False, pinned=True)
        elif theirs.status_changed_at > ours.status_changed_at:
            ours = replace(ours, promoted_at=theirs.promoted_at, rolled_back_at=theirs.rolled_back_at)
        rows[ours.identity] = replace(
            ours,
            uri=theirs.uri,
            run_id=theirs.run_id,
            source=theirs.source,
            pinned=ours.pinned or theirs.pinned,
        )

    aliased = next((each for each in in_mlflow if each.is_champion), None)
    last_promotion = max((each.promoted_at or NEVER for each in in_mlflow), default=NEVER)
    champion = versions.champion
    table_is_ahead = champion is not None and champion.status_changed_at > last_promotion
    if aliased and not table_is_ahead and not rows[aliased.identity].pruned_at:
        if champion:
            rows[champion.identity] = replace(rows[champion.identity], is_champion=False)
        chosen = replace(rows[aliased.identity], is_champion=True)
        if aliased.promoted_at != last_promotion:  # no promotion put the alias there, so a person did
            now = max(versions.now(), last_promotion + TICK)
            chosen = replace(chosen, promoted_at=now, rolled_back_at=None)
        rows[chosen.identity] = chosen
    return [each for identity, each in rows.items() if each != stored.get(identity)]
