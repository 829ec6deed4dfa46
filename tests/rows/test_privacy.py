import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import dq_core


def patients(rows, seed):
    rng = np.random.default_rng(seed)
    checkup = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(60 * 86_400, size=rows), "s")
    salary = rng.integers(31_000, 99_000, rows) + 0.37
    diagnosis = rng.choice(["influenza", "measles", "asthma"], rows)
    return pd.DataFrame(
        {
            "national_id": [f"QQ{one}" for one in rng.integers(10**7, 10**8, rows)],
            "ssn": rng.integers(7 * 10**8, 8 * 10**8, rows),
            "doctor_id": [f"DR{one}" for one in rng.integers(40, size=rows)],
            "checkup": checkup,
            "birth_date": checkup.normalize() - pd.to_timedelta(rng.integers(7_000, 30_000, rows), "D"),
            "salary": salary,
            "pension": (salary / 10).round(2),
            "diagnosis": diagnosis,
            "ward": pd.Series(diagnosis).map({"influenza": "A", "measles": "B", "asthma": "C"}),
        }
    )


@pytest.fixture(scope="module")
def clinic():
    return dq_core.train(patients(2_000, 0), trees=10)


def test_identifiers_are_neither_the_key_nor_shown(clinic):
    today = patients(300, 1)
    today.loc[:40, "doctor_id"], today.loc[41:80, "ssn"] = "DR777", -712_345_678
    verdict = clinic.check(today)
    assert {"doctor_id", "ssn"} <= set(verdict.columns)
    assert not re.search(r"QQ\d|DR\d|712.?345|'7\d{8}", repr(verdict) + repr(clinic.drift(today)))
    assert "QQ" in repr(clinic.check(today, key_columns=["national_id"]).worst_rows)


@pytest.mark.parametrize(
    ("hidden", "column", "value", "telling"),
    [
        ("checkup", "birth_date", pd.Timestamp("2022-02-01"), "days after"),
        ("salary", "pension", 12.0, "expected"),
        ("diagnosis", "ward", "Z", "expected"),
    ],
)
def test_another_columns_reason_does_not_give_a_redacted_value_away(clinic, hidden, column, value, telling):
    today = patients(50, 1).assign(**{column: value})
    assert telling in clinic.check(today).causes[0].example
    verdict = clinic.check(today, redact=[hidden])
    assert verdict.causes[0].column == column
    assert not [row for row in verdict.worst_rows if telling in row.reason]


@pytest.mark.parametrize("detector", ["auto", "isolation_forest"])
def test_a_model_file_holds_no_redacted_value(detector):
    table = patients(2_000, 0)

    def stored_values(**options):
        model = dq_core.train(table, trees=5, detector=detector, segment_by=["diagnosis"], **options)
        with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
            document = archive.read("model.json").decode()
            numbers = np.load(io.BytesIO(archive.read("float64.npy")))
        numbers = np.append(numbers, np.array(re.findall(r"\d+\.\d+", document), float))
        return {
            "salary": np.isin(table.salary, numbers).any(),
            "checkup": np.isin(table.checkup.to_numpy().astype("M8[s]").astype(float), numbers).any(),
            "diagnosis": "measles" in document,
        }

    assert all(stored_values().values())
    assert not any(stored_values(redact=["salary", "checkup", "diagnosis"]).values())


def test_a_fault_in_a_column_redacted_in_training_is_found_but_not_shown():
    model = dq_core.train(patients(2_000, 0), trees=5, redact=["salary"])
    today = patients(300, 1)
    assert model.check(today).passed
    verdict = model.check(today.assign(salary=today.salary * 100))
    assert verdict.causes[0].example == "salary is [redacted]: too high"
