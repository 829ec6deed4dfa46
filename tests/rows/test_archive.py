import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_core

FORMAT_1 = Path(__file__).parent / "format_1"


def test_a_model_is_json_and_plain_arrays(either):
    names = zipfile.ZipFile(io.BytesIO(either.to_bytes())).namelist()
    assert {Path(name).suffix for name in names} == {".json", ".npy"}


def test_saving_and_loading_changes_nothing(either, damaged):
    loaded = dq_core.RowModel.from_bytes(either.to_bytes())
    pd.testing.assert_frame_equal(loaded.score(damaged, 90), either.score(damaged, 90))
    assert (loaded.check(damaged), loaded.drift(damaged)) == (either.check(damaged), either.drift(damaged))
    assert (loaded.left_out, loaded.settings) == (either.left_out, either.settings)


@pytest.mark.parametrize("detector", ["auto", "isolation_forest"])
def test_a_model_of_format_1_gives_the_answers_it_gave(detector):
    model = dq_core.RowModel.from_bytes((FORMAT_1 / f"{detector}.zip").read_bytes())
    expected = pd.read_parquet(FORMAT_1 / f"{detector}.parquet")
    scored = model.score(expected.filter(regex="^(?!dq_)"))
    pd.testing.assert_frame_equal(scored[expected.columns], expected, rtol=0, atol=1e-6, check_dtype=False)
    assert not model.drift(expected).drifted


def test_a_newer_format_asks_for_an_upgrade():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", json.dumps({"format_version": 3}))
    with pytest.raises(dq_core.ModelFormatError, match=r"format 3.*Upgrade"):
        dq_core.RowModel.from_bytes(packed.getvalue())


def test_damage_is_an_error_or_harmless(model, damaged):
    data, expected = model.to_bytes(), model.score(damaged[:20])

    @given(st.integers(0, len(data) - 1), st.booleans())
    def check(place, cut):
        broken = data[:place] if cut else data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]
        try:
            loaded = dq_core.RowModel.from_bytes(broken)
        except dq_core.ModelFormatError as error:
            assert "damaged" in str(error)
        else:
            pd.testing.assert_frame_equal(loaded.score(damaged[:20]), expected)

    check()
