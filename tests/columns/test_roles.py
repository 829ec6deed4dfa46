import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dq_core.columns import Privacy, Role, column_roles


def columns_by_role(rows, seed):
    rng = np.random.default_rng(seed)
    times = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(10**6, size=rows), "s")
    return {
        Role.SURROGATE_KEY: {
            "order_id": rng.permutation(rows) + 5_000,
            "line": np.arange(rows),
            "event": [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(rows)],
            "order_no": [f"ORD-{one:06}" for one in range(rows)],
        },
        Role.IDENTIFIER: {
            "national_id": [f"N{one:08}" for one in range(rows)],
            "ssn": 123_450_000 + np.arange(rows),
            "customer_id": rng.integers(4, size=rows) + 17,
            "member_no": rng.integers(10**8, 10**9, rows),
            "contact": [f"user{one}@example.com" for one in rng.integers(3, size=rows)],
            "last_name": rng.choice(["Ng", "Diaz"], rows),
            "api_key": [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(rows)],
        },
        Role.LABEL: {"zip": rng.integers(10_000, 99_999, rows), "flight": rng.integers(1, 6_000, rows)},
        Role.AMOUNT: {
            "price": rng.lognormal(3, 1, rows),
            "amount_paid": rng.integers(10**6, size=rows),
            "quantity": rng.integers(2, 9, rows),
            "tax": rng.integers(2, 9_000, rows),
            "sorted_minutes": np.sort(rng.integers(300, 1_400, rows)),
            "orders_per_day": rng.integers(2, 30, rows),
            "written": [f"{one:.2f}" for one in rng.normal(50, 9, rows)],
            "wait": pd.to_timedelta(rng.integers(99, size=rows), "s"),
        },
        Role.CATEGORY: {
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "card": pd.Categorical(rng.choice(["visa", "amex"], rows)),
            "status_id": rng.integers(2, 5, rows),
        },
        Role.FLAG: {"gift": rng.random(rows) < 0.5, "email": rng.integers(2, size=rows)},
        Role.CLOCK: {"at": times, "on": times.date, "iso": times.astype(str)},
        Role.CALENDAR_PART: {
            "month": times.month,
            "day_of_week": times.weekday,
            "date_key": times.strftime("%Y%m%d").astype(int),
            "order_date": rng.integers(45_292, 45_323, rows),
            "period": times.strftime("%Y-%m"),
        },
        Role.FREE_TEXT: {"note": [f"leave parcel {one} at the door" for one in range(rows)]},
        Role.EMPTY: {"nothing": [None] * rows, "nan": np.full(rows, np.nan)},
        Role.OTHER: {"tags": [["a"]] * rows},
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rows", [10, 60, 1_000])
def test_roles_hold_from_ten_rows_up(rows, seed):
    by_role = columns_by_role(rows, seed)
    table = pa.table({name: pa.array(one) for columns in by_role.values() for name, one in columns.items()})
    assert column_roles(table) == {name: role for role, columns in by_role.items() for name in columns}


def test_no_rows_and_one_row():
    table = pa.table({"id": [7], "x": [1.5], "kind": ["a"]})
    assert set(column_roles(table[:0]).values()) == {Role.EMPTY}
    assert column_roles(table)["x"] == Role.AMOUNT


def test_a_key_is_shown_unless_it_is_redacted():
    roles = {"email": Role.IDENTIFIER, "ssn": Role.IDENTIFIER, "note": Role.FREE_TEXT, "x": Role.AMOUNT}
    privacy = Privacy.of(roles, redact=["ssn"], keys=["email", "ssn"])
    assert privacy.hidden == {"ssn", "note"}
    assert privacy.hides("x", "note")
    assert not privacy.hides("x", "email")
