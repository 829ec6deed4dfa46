"""Format 1 as the state of format 2, which then gives the same scores.

Format 1 listed Python objects field by field, and left its parameters in the code. They are written
out here as they were, so none of these numbers may follow a constant elsewhere.
"""

import math
from collections.abc import Sequence
from typing import Any

from dq_core.columns.names import Name
from dq_core.columns.roles import Role
from dq_core.rows.state import State

_ROW_SCORES = (("forest", 0, 0.15), ("density", 0, 0.65), ("density", 1, 0.1), ("conditional", 0, 0.1))
_ROLES = {"number": Role.AMOUNT, "boolean": Role.FLAG, "category": Role.CATEGORY, "time": Role.CLOCK}


def migrated(entries: Sequence[State]) -> State:
    objects: list[State] = []
    for entry in entries:
        objects.append({name: _resolved(part, objects) for name, part in entry["fields"].items()})
    model = objects[-1]
    fields, roles = model["schema"]["fields"], _roles(model)
    figures = {
        key.replace("dirt_share", "contamination"): value for key, value in model["validation"].items()
    }
    return {
        "settings": model["settings"],
        "schema": {"fields": [_field(one) for one in fields]},
        "segments": model["segmentation"] | {"salts": (None,) * len(model["segmentation"]["columns"])},
        "detectors": [_detector(one, model["settings"], fields) for one in model["detectors"]],
        "baselines": model["baselines"]["columns"],
        "allowances": (),
        "roles": roles.items(),
        "left_out": model["left_out"].items(),
        "key_columns": tuple(name for name in model["key_columns"] if roles[name] == Role.SURROGATE_KEY),
        "training_rows": model["training_rows"],
        "validation": figures.items(),
    }


def _resolved(value: Any, objects: list[State]) -> Any:
    match value:
        case tuple():
            return tuple(_resolved(item, objects) for item in value)
        case {"object": number}:
            return objects[number]
        case {"map": items}:
            return items
        case {"trees": {"map": arrays}}:
            return arrays
        case {"kind": kind}:
            return kind
    return value


def _roles(model: State) -> dict[str, Role]:
    """Format 1 kept none. Without a sample, names must tell which columns to hide."""
    roles = {
        one["column"]: _ROLES.get(one["kind"], Role.OTHER) for one in reversed(model["schema"]["fields"])
    }
    for column, why in model["left_out"].items():
        if why.startswith("identifier"):
            roles[column] = Role.SURROGATE_KEY if column in model["key_columns"] else Role.IDENTIFIER
        elif why == "free text":
            roles[column] = Role.FREE_TEXT
    private = [name for name in roles if Name.of(name).is_personal or Name.of(name).is_of_people]
    return roles | dict.fromkeys(private, Role.IDENTIFIER)


def _field(old: State) -> State:
    new = {key: old[key] for key in ("kind", "column", "optional")}
    match old["kind"]:
        case "number":
            return new | {
                "from_text": old["from_text"],
                "is_label": old["is_label"],
                "periods": old["occasions"],
            }
        case "category":
            return new | {"labels": old["labels"], "novelty": old["arrival_share"]}
        case "time":
            return new | {"zone": old["zone"], "from_text": old["from_text"]}
        case "cycle":
            return new | {"cycle": old["cycle"]}
        case "gap":
            return new | {"clock": old["timestamp"]}
        case "restatement":
            return new | {"timestamp": old["timestamp"], **old["restatement"]}
        case "form":
            return new | {"kind": "whole number", "low": old["bounds"][0], "high": old["bounds"][1]}
    return new


def _detector(calibrated: State, settings: State, fields: Sequence[State]) -> State:
    old = calibrated["detector"]
    profile, is_auto = old["forest"]["profile"], "rarity" in old
    forest = {
        "members": old["forest"]["bank"],
        "scoring": old["first_member"]["bank"] if is_auto else None,
        "trees": settings["ensemble_size"] * settings["trees"],
        "usual_path_sum": old["forest"]["usual_path_sum"],
    }
    evidence = {"forest": forest}
    if is_auto:
        evidence = {
            "conditional": _conditional(old, profile["rows"], fields),
            "marginal": _marginal(old["rarity"], profile["rows"]),
            "density": {"clusterings": old["neighbours"]},
        } | evidence
    return {
        "profile": _profile(profile),
        "evidence": [{"name": name, "state": state} for name, state in evidence.items()],
        "combination": _combination(old) if is_auto else None,
        "calibration": {
            "survival": calibrated["tail"],
            "contamination": calibrated["dirt_share"],
            "severe_surprise": calibrated["severe_surprise"],
            "halfway_surprise": 5.0 if is_auto else None,
        },
    }


def _profile(old: State) -> State:
    moves = enumerate(zip(old["slope"].tolist(), old["widening"].tolist(), strict=True))
    return {key: old[key] for key in ("rows", "nulls", "centre", "spread", "low", "high", "counts")} | {
        "period": old["period"] and old["period"] | {"extrapolation_margin": 0.5},
        "trends": [
            {"field": field, "rate": slope, "compound": False, "widening": tuple(widening)}
            for field, (slope, widening) in moves
            if slope or any(widening)
        ],
    }


def _marginal(old: State, rows: int) -> State:
    return {key: old[key] for key in ("null_odds", "shapes", "code_odds")} | {
        "placeholder_odds": rows / 0.02,
        "plausible_seconds": 20 * 365 * 86_400,
        "range_power": 1.7,
        "negative_log_widths": 2.0,
    }


def _conditional(detector: State, rows: int, fields: Sequence[State]) -> State:
    old = detector["expectations"]
    decimals = {shape["field"]: shape["decimals"] for shape in detector["rarity"]["shapes"]}
    return {
        "scales": old["terms"]["scales"],
        "trees": old["bank"],
        "numbers": [one | {"decimals": decimals[one["field"]], "offset": 0.0} for one in old["numbers"]],
        "classes": [
            one
            | {"excuses_new": one["input"] == one["field"] and fields[one["field"]]["arrival_share"] > 0.005}
            for one in old["classes"]
        ],
        "number_weight": 0.6 * rows / (rows + 2_000),
        "temper": 0.92,
        "class_weight": 5.0,
    }


def _combination(old: State) -> State:
    numbers, classes = (len(old["expectations"][key]) for key in ("numbers", "classes"))
    return {
        "row_scores": [
            {"evidence": evidence, "place": place, "weight": weight, "survival": survival}
            for (evidence, place, weight), survival in zip(_ROW_SCORES, old["view_tails"], strict=True)
        ],
        "survival": old["row_tail"],
        "floor": max(1 + 9 * math.sqrt(numbers), 4 * classes),
    }
