"""The days on which a business does not run as usual."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from dq_core.errors import ConfigError

if TYPE_CHECKING:
    import numpy as np

_COUNTRY = re.compile(r"[A-Za-z]{2,3}(-.+)?")
_FORMS = "calendar takes a country's code, such as 'US' or 'DE-BY', or dates, such as ['2026-12-24']"


@dataclass(frozen=True)
class Calendar:
    """Holidays: those of some countries, and further dates. Build one with :meth:`of`."""

    countries: tuple[str, ...] = ()
    dates: tuple[date, ...] = ()

    @classmethod
    def of(cls, given: CalendarLike) -> Calendar | None:
        """From a country's code, dates, ISO text, or a list of any of those. None if that names no day.

        >>> Calendar.of(["2026-12-24"]).dates
        (datetime.date(2026, 12, 24),)
        """
        if given is None or isinstance(given, Calendar):
            return given
        entries = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        countries, dates = set(), set()
        for entry in entries:
            if isinstance(entry, str) and _COUNTRY.fullmatch(entry):
                _holidays(entry, 2000)  # so that a wrong code fails when definitions load
                countries.add(entry)
            else:
                dates.add(_as_date(entry))
        return cls(tuple(sorted(countries)), tuple(sorted(dates))) if entries else None

    def includes(self, times: np.ndarray) -> np.ndarray:
        """Which of these ``datetime64`` wall-clock times fall on one of the days."""
        import numpy as np

        days = times.astype("datetime64[D]")
        years = np.unique(days.astype("datetime64[Y]").astype(int) + 1970).tolist()
        public = [day for country in self.countries for year in years for day in _holidays(country, year)]
        return np.isin(days, np.array([*self.dates, *public], "datetime64[D]"))


CalendarLike = Calendar | str | date | Iterable[str | date] | None


def _as_date(entry: Any) -> date:
    try:
        return datetime.fromisoformat(str(entry)).date()
    except ValueError:
        hint = " In YAML, write Norway as 'NO', in quotes." if entry is False else ""
        raise ConfigError(f"{_FORMS}, not {entry!r}.{hint}") from None


@lru_cache(1024)
def _holidays(code: str, year: int) -> tuple[date, ...]:
    try:
        import holidays
    except ImportError as error:
        raise ConfigError(
            f"calendar={code!r} needs the holidays library: pip install 'dagster-dq[holidays]'."
        ) from error
    country, _, region = code.partition("-")
    try:
        return tuple(holidays.country_holidays(country.upper(), region or None, year))
    except NotImplementedError as error:
        raise ConfigError(f"{_FORMS}. {error}.") from error
