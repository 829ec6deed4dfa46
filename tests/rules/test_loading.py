import pytest

from dq_core import ConfigError, HasNoRowAnomalies, IsNotNull, SqlExpression, load_checks


def check(function, **arguments):
    return {"check": {"function": function, "arguments": arguments}}


def test_dictionaries_and_objects_mix():
    each = {"criticality": "warn", "check": {"function": "is_not_null", "for_each_column": ["a", "b"]}}
    assert load_checks([each, IsNotNull("c"), check("sql_expression", expression="a > b", name="n")]) == [
        IsNotNull("a", criticality="warn"),
        IsNotNull("b", criticality="warn"),
        IsNotNull("c"),
        SqlExpression("a > b", name="n"),
    ]


def test_only_dqxs_format_defaults_to_its_threshold():
    entries = [check("has_no_row_anomalies", model_name="m", threshold=given) for given in (None, 99)]
    assert [rule.threshold for rule in load_checks([*entries, HasNoRowAnomalies("m")])] == [95, 99, 99.5]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("is_not_null", "Give a mapping"),
        ({"criticality": "warn"}, "lacks 'check'"),
        (check("is_not_null", column="a") | {"criticallity": "warn"}, "unknown key 'criticallity'"),
        (check("is_not_null", column="a") | {"criticality": "fatal"}, "error or warn"),
        (check("is_unique", column="a"), "no function 'is_unique'"),
        (check("is_not_null"), "lacks 'column'"),
        (check("is_not_null", column=["a"]), "a column's name"),
        ({"check": {"function": "is_not_null", "for_each_column": "ab"}}, "list of columns"),
        (check("is_in_range", column="a"), "has no limits"),
        (check("is_in_range", column="a", min_limit=2, max_limit=1), "lower limit first"),
        (check("is_in_range", column="a", min_limit=1, max=2), "unknown key 'max'"),
        (check("is_in_list", column="a", allowed="abc"), "a list of values"),
        (check("is_in_list", column="a", allowed=[]), "allows nothing"),
        (check("sql_expression", expression="a", negate="false"), "true or false"),
        (check("has_no_row_anomalies", model_name="m", threshold=0.95), "percentile"),
    ],
)
def test_a_bad_entry_is_named_by_its_number(entry, message):
    with pytest.raises(ConfigError, match=f"Check 2: .*{message}"):
        load_checks([IsNotNull("a"), entry])


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "Cannot read"), ("- [", "Cannot read"), ("", "a list"), ("a: 1", "a list"), ("[]", "empty")],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    if text is not None:
        (tmp_path / "checks.yml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_checks(str(tmp_path / "checks.yml"))
