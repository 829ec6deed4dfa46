import pyarrow as pa
import pytest

from dq_core.rows.fields.spellings import Spellings

KNOWN = Spellings(["prt", "côte", "new york", "1-10", "a1"])


@pytest.mark.parametrize(
    "text", ["PRT", "prt ", "prt\xa0", "new_york", "1/10", "N/A", "", "-", "c?te", "CÔTE"]
)
def test_a_respelling_or_a_new_style_is_odd(text):
    assert KNOWN.are_odd(pa.array([text, "esp", text])).tolist() == [True, False, True]


@pytest.mark.parametrize("text", ["esp", "åland", "san josé", "11-0", "b2"])
def test_a_new_value_in_a_known_style_is_not(text):
    assert KNOWN.are_odd(pa.array([text])).tolist() == [False]


def test_a_label_does_not_vouch_for_itself():
    labels = ["prt", "esp", "new york", "new-york", "N/A"]
    assert Spellings(labels).odd_among_others().tolist() == [False, False, True, True, True]
