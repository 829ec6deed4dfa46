"""The Jinja templates behind pages and charts. Whatever they are given is escaped."""

import base64
import hashlib
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from dq_core.reports import health


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(template).render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dq_core.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["sha256"] = _digest
    environment.filters["count"] = "{:,}".format
    environment.filters["worded"] = health.worded
    return environment


def _digest(script: str) -> str:
    """By which a page's security policy allows its own script, and no other."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
