"""Real tables cut into dated batches, as published."""

from collections.abc import Callable
from datetime import datetime

import numpy as np
import pandas as pd

from benchmarks.tables import flights, from_r

BATCHES = 68

Stream = list[tuple[datetime, pd.DataFrame]]


def cut(table: pd.DataFrame, times: pd.Series, period: str, first: str) -> Stream:
    starts = pd.to_datetime(times).dt.to_period(period).dt.start_time
    table = table.astype({name: object for name in table if pd.api.types.is_string_dtype(table[name])})
    batches = list(table[starts >= first].groupby(starts))[:BATCHES]
    return [(start.to_pydatetime(), rows.reset_index(drop=True)) for start, rows in batches]


def dated(name: str, column: str, period: str, first: str, *others: str) -> Callable[[], Stream]:
    def stream() -> Stream:
        table = from_r(name)
        for each in (column, *others):
            table[each] = pd.to_datetime(table[each], utc=True, format="ISO8601").dt.tz_localize(None)
        return cut(table, table[column], period, first)

    return stream


def autumn_flights() -> Stream:
    return cut(flights(), pd.to_datetime(flights()[["year", "month", "day"]]), "D", "2013-09-10")


def ratings() -> Stream:
    table = from_r("dslabs/movielens")
    table["timestamp"] = pd.to_datetime(table["timestamp"], unit="s")
    return cut(table, table["timestamp"], "M", "2005-01-01")


def rodents() -> Stream:
    table = from_r("ratdat/complete")
    return cut(table, pd.to_datetime(table[["year", "month", "day"]], errors="coerce"), "M", "1996-01-01")


def housing() -> Stream:
    table = from_r("ggplot2/txhousing")
    table["date"] = pd.to_datetime(table[["year", "month"]].assign(day=1))
    return cut(table, table["date"], "M", "2009-01-01")


def yearly(name: str, first: str) -> Callable[[], Stream]:
    def stream() -> Stream:
        table = from_r(name)
        return cut(table, table["year"].astype(str), "Y", first)

    return stream


def undated(name: str, rows: int, period: str = "D") -> Callable[[], Stream]:
    """A table without times, dealt into batches in the order of its rows."""

    def stream() -> Stream:
        table = from_r(name).head(rows * BATCHES)
        starts = pd.date_range("2024-01-01", periods=BATCHES, freq=period)
        return cut(table, pd.Series(starts[table.index // rows]), period, "2024-01-01")

    return stream


def crawled(name: str, *columns: str, weeks: int = 44) -> Callable[[], Stream]:
    """Weekly batches of 10 to 60 rows, drawn from all over a table with free text."""

    def stream() -> Stream:
        random = np.random.default_rng(0)
        starts = pd.date_range("2024-01-01", periods=weeks, freq="7D").repeat(random.integers(10, 61, weeks))
        table = from_r(name).sample(frac=1, random_state=0, ignore_index=True).head(len(starts))
        table = table[list(columns or table)]
        return cut(table, pd.Series(starts[: len(table)]), "W", "2024-01-01")

    return stream


# The checks' constants were chosen with these in view.
TUNED_ON = {
    "tweets": dated("dslabs/trump_tweets", "created_at", "W", "2016-09-05"),
    "pets": dated("openintro/seattlepets", "license_issue_date", "W", "2017-06-05"),
    "force": dated("openintro/mn_police_use_of_force", "response_datetime", "M", "2016-01-01"),
    "ratings": ratings,
    "cities": dated("mosaicData/Weather", "date", "W", "2016-01-04"),
    "loans": undated("openintro/loans_full_schema", 140),
    "artworks": undated("modeldata/tate_text", 30, "W"),
    "autumn flights": autumn_flights,
    "rodents": rodents,
    "polls": dated("dslabs/polls_us_election_2016", "enddate", "W", "2015-11-02", "startdate"),
    "matches": dated("vcd/Bundesliga", "Date", "M", "1998-08-01"),
    "churn": undated("modeldata/wa_churn", 100),
    "taxi": undated("modeldata/taxi", 140),
    "salaries": undated("openintro/reddit_finance", 25, "W"),
    "crashes": undated("DAAG/nassCDS", 380),
    "films": undated("ggplot2movies/movies", 800),
}
TUNED_ON_CRAWLS = {
    "posts": crawled("dslabs/trump_tweets", "source", "id_str", "text", "retweet_count", "favorite_count"),
    "catalogue": crawled("modeldata/tate_text", "id", "artist", "title", "medium", "year"),
    "licences": crawled("openintro/seattlepets", "license_number", "animal_name", "species", "primary_breed"),
    "courses": crawled("openintro/ucla_f18", "subject", "subject_abbr", "course", "course_num", "seminar"),
    "reviews": crawled("modeldata/training_data", "product", "review", "score"),
    "airports": crawled("nycflights13/airports", "faa", "name", "lat", "lon", "alt", "dst", "tzone"),
    "titles": crawled("dslabs/movielens", "movieId", "title", "year", "genres", "rating"),
}

# These were measured once before any tuning to them. docs/benchmarks.md gives that figure too.
LATER = {
    "housing": housing,
    "emails": dated("openintro/email", "time", "D", "2012-01-02"),
    "batting": yearly("plyr/baseball", "1935-01-01"),
    "storms": yearly("dplyr/storms", "1975-01-01"),
    "inspections": undated("causaldata/restaurant_inspections", 390),
    "packages": undated("modeldata/check_times", 200),
    "price lists": undated("Ecdat/Computers", 90),
    "colleges": undated("causaldata/scorecard", 700),
}
LATER_CRAWLS = {
    "breaches": crawled("Ecdat/HHSCyberSecurityBreaches"),
    "bakes": crawled("bakeoff/challenges"),
    "processors": crawled("openintro/cpu", "company", "name", "codename", "cores", "socket", "released"),
    "strikes": crawled("openintro/birds", "operator", "atype", "remarks", "state", "height", "species"),
    "restaurants": crawled("causaldata/restaurant_inspections"),
}
