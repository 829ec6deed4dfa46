"""From episodes to incidents, each keeping the identity that it was stored with."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import permutations

from dq_core.monitor.incidents.episodes import WHOLE_TABLE, Episode, episodes
from dq_core.monitor.incidents.lineage import Lineage
from dq_core.storage.batches import BatchRecord, State
from dq_core.storage.incidents import Failure, Incident, IncidentStatus

_OLD = timedelta(days=3)  # a backfill of data older than this is no news


def grouped(states: Mapping[str, State], stored: Sequence[Incident]) -> Iterator[Incident]:
    """The incidents that these monitors show, and the ``stored`` ones of theirs that this closes.

    ``states`` must hold every monitor of the stored incidents that are open.
    """
    lineage = Lineage(states)
    found = [episode for name, state in states.items() for episode in episodes(name, state)]
    known = {episode: _stored_with(episode, stored) for episode in found}
    # What was closed stays so, unless it fails again, as when an acceptance is withdrawn.
    found = [
        each
        for each in found
        if each.ongoing or not (known[each] and not any(i.is_open for i in known[each]))
    ]
    continued = set()
    for members in _components(found, known, lineage):
        earlier = [each for each in stored if any(each in known[member] for member in members)]
        continued |= {each.id for each in earlier}
        yield _incident(members, earlier[0] if earlier else None, lineage, states)
        yield from (replace(each, status="merged") for each in earlier[1:] if each.is_open)
    # Their batches have been written again, and passed.
    yield from (
        replace(each, status="resolved") for each in stored if each.is_open and each.id not in continued
    )


def _stored_with(episode: Episode, stored: Sequence[Incident]) -> list[Incident]:
    """Those with one of its batches, for the same fault. A repair that fails alike is no new incident."""
    ids = {symptom.record.batch.id for symptom in episode.symptoms}
    labels, subjects = {symptom.record.batch.label for symptom in episode.symptoms}, episode.subjects
    return [
        incident
        for incident in stored
        if incident.status != "merged"
        and any(
            failure.monitor == episode.monitor
            and (failure.batch_id in ids or (incident.is_open and failure.label in labels))
            and subjects & set(failure.columns or [WHOLE_TABLE])
            for failure in incident.failures
        )
    ]


def _components(
    found: Sequence[Episode], known: Mapping[Episode, list[Incident]], lineage: Lineage
) -> list[list[Episode]]:
    leaders = {episode: episode for episode in found}

    def leader(episode: Episode) -> Episode:
        while leaders[episode] is not episode:
            episode = leaders[episode]
        return episode

    explained: set[Episode] = set()
    # An episode has one explanation, the nearest that names its column, so it never joins two faults.
    pairs = [(up, down) for up, down in permutations(found, 2) if lineage.explains(up, down)]
    pairs.sort(
        key=lambda pair: (not pair[0].subjects & pair[1].subjects, -len(lineage.ancestors(pair[0].table)))
    )
    for up, down in pairs:
        if down not in explained and leader(up) is not leader(down):
            explained.add(down)
            leaders[leader(down)] = leader(up)
    holders: dict[str, Episode] = {}
    for episode in found:
        for incident in known[episode]:
            leaders[leader(episode)] = leader(holders.setdefault(incident.id, episode))
    components = defaultdict(list)
    for episode in found:
        components[leader(episode)].append(episode)
    return list(components.values())


def _incident(
    members: Sequence[Episode], earlier: Incident | None, lineage: Lineage, states: Mapping[str, State]
) -> Incident:
    tables = {each.table for each in members}
    origin = min(
        members, key=lambda each: (len(lineage.ancestors(each.table) & tables), each.first.batch.written)
    )
    symptoms = [symptom for each in members for symptom in each.symptoms]
    first, batch, state = origin.symptoms[0], origin.first.batch, states[origin.monitor]
    opening = [each for each in origin.symptoms if each.record is origin.first]
    name = f"{origin.monitor} {batch.id} {sorted(first.subjects)}"
    incident = Incident(
        id=hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8],
        status=_status(members, origin, earlier),
        monitor=origin.monitor,
        table=origin.table,
        check_name=first.outcome.name,
        level="error" if any(each.outcome.level == "error" for each in symptoms) else "warning",
        summary=" ".join(dict.fromkeys(each.cause.sentence for each in opening[:3])),
        columns=_columns(opening),
        slice=next((each.outcome.slice for each in opening if each.outcome.slice), ""),
        began=batch.time,
        first_batch=batch.label,
        partition=batch.partition,
        share=max(min((each.cause.rows or 0) / (each.record.rows or 1), 1.0) for each in origin.symptoms),
        code_change=_code_change(origin),
        owners=batch.provenance.owners,
        run_id=origin.first.run_id,
        review_job=batch.provenance.review_job,
        deployment=state.owner,
        old_data=all(
            _is_old(each.record, states[member.monitor]) for member in members for each in member.symptoms
        ),
        seen=max(each.record.at for each in symptoms),
        failures=_failures(members, earlier),
    )
    if earlier is None:
        return incident
    # Once the origin is repaired, the tables that still show the fault do not become its origin.
    if origin.table != earlier.table and origin.table not in lineage.ancestors(earlier.table):
        incident = replace(earlier, status=incident.status, seen=incident.seen, failures=incident.failures)
    review = origin.last.review if incident.status == "accepted" else None
    return replace(incident, id=earlier.id, note=(review or earlier).note, author=(review or earlier).author)


def _status(members: Sequence[Episode], origin: Episode, earlier: Incident | None) -> IncidentStatus:
    if any(each.ongoing for each in members):
        return "acknowledged" if earlier and earlier.status == "acknowledged" else "open"
    return "accepted" if origin.last.accepted else "resolved"


def _failures(members: Sequence[Episode], earlier: Incident | None) -> tuple[Failure, ...]:
    found = {(each.monitor, each.batch_id): each for each in (earlier.failures if earlier else ())}
    for member in members:
        for batch in {each.record.batch.id: each.record.batch for each in member.symptoms}.values():
            shown = [each for each in member.symptoms if each.record.batch is batch]
            whole = (WHOLE_TABLE,) * any(not each.cause.columns for each in shown)
            columns = _columns(shown) and (*_columns(shown), *whole)
            found[member.monitor, batch.id] = Failure(
                member.monitor, member.table, batch.label, batch.id, columns
            )
    return tuple(found.values())


def _columns(symptoms: Sequence) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in symptoms for name in each.cause.columns))


def _code_change(origin: Episode) -> str:
    now = origin.first.batch.provenance.code_version
    before = origin.before.batch.provenance.code_version if origin.before else ""
    return f"{before[:12]} to {now[:12]}" if before and now and before != now else ""


def _is_old(record: BatchRecord, state: State) -> bool:
    batch = record.batch
    if batch.written - batch.time.timestamp() < _OLD.total_seconds():
        return False
    return batch.provenance.backfill or any(
        each.batch.time > batch.time and each.batch.written < batch.written for each in state.batches
    )
