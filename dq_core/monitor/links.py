"""Addresses in Dagster's UI."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

# Dagster prints a link in full, and one without spaces to break at pushes the page out of the window.
_READABLE = ' ":,{}[]@'


@dataclass(frozen=True)
class DagsterLinks:
    """Without the UI's ``url`` they are paths, which work within it."""

    url: str = ""

    def asset(self, key: str) -> str:
        """``key`` has slashes between its parts."""
        return f"{self.url.rstrip('/')}/assets/{quote(key)}"

    def check(self, key: str, name: str) -> str:
        return f"{self.asset(key)}?view=checks&checkDetail={quote(name)}"

    def review(self, job: str, *, action: str, **config: Any) -> str:
        """The review job's launchpad, ready to launch with this config."""
        # It shows the config on one line, so what a person reads and fills in comes first.
        config = {"action": action, **({} if action == "rollback" else {"note": ""}), **config}
        decision = {job.removesuffix("review") + "decision": {"config": config}}
        document = quote(json.dumps({"ops": decision}, ensure_ascii=False), safe=_READABLE)
        return f"{self.url.rstrip('/')}/guess/{quote(job)}/playground/setup?config={document}"
