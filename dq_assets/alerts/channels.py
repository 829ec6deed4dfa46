"""Ready functions for ``build_alert_sensor``. Give the same one as ``on_resolved`` to hear of repairs."""

import html
import json
from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

from dq_assets.alerts.alert import Alert
from dq_core.errors import DQError

_LONGEST_SECTION = 2_900  # Slack refuses over 3,000 characters


class DeliveryError(DQError):
    """An alert did not reach its channel. The sensor tries again."""


def slack_message(alert: Alert) -> dict[str, Any]:
    """Arguments for Slack's ``chat_postMessage``, or the body for one of its webhooks.

    All text is plain, so that no column's name or category can mention a channel or add markup.
    """

    def plain(text: str) -> dict[str, Any]:
        return {"type": "plain_text", "text": text[:_LONGEST_SECTION], "emoji": False}

    blocks: list[dict[str, Any]] = [
        {"type": "header", "text": plain(alert.title[:150])},
        {"type": "section", "text": plain(alert.summary)},
    ]
    facts = [f"Owners: {', '.join(alert.owners)}"] * bool(alert.owners)
    facts += [f"Incident {alert.incident.id}"] if alert.incident else []
    if facts:
        blocks.append({"type": "context", "elements": list(map(plain, facts))})
    if "://" in alert.link:
        button = {"type": "button", "text": plain("Open in Dagster"), "url": alert.link}
        blocks.append({"type": "actions", "elements": [button]})
    return {"text": _inert(alert.text), "blocks": blocks, "mrkdwn": False, "unfurl_links": False}


def slack_notifier(slack: Any, channel: str | Callable[[Alert], str]) -> Callable[[Alert], None]:
    """Post through dagster-slack's ``SlackResource``, or a Slack ``WebClient``.

    Args:
        channel: Or a function that chooses one, by the alert's owners for example.
    """

    def post(alert: Alert) -> None:
        where = channel if isinstance(channel, str) else channel(alert)
        if not isinstance(slack, dg.ConfigurableResource):
            slack.chat_postMessage(channel=where, **slack_message(alert))
            return
        with dg.build_resources({"slack": slack}) as resources:  # which reads a token given as an EnvVar
            resources.slack.get_client().chat_postMessage(channel=where, **slack_message(alert))

    return post


def webhook_notifier(url: str, headers: Mapping[str, str] | None = None) -> Callable[[Alert], None]:
    """Post the alert's fields as JSON, with a ``text`` that chat services show as it is.

    The address and the headers' values may be ``dg.EnvVar``s.
    """

    def post(alert: Alert) -> None:
        import requests

        body = json.loads(alert.to_json()) | {"text": _inert(alert.text), "mrkdwn": False}
        given = {name: _resolved(value) for name, value in (headers or {}).items()}
        try:
            requests.post(_resolved(url), json=body, headers=given, timeout=10).raise_for_status()
        except requests.RequestException as error:  # its message holds the address, which is often the secret
            status = (
                f"status {error.response.status_code}" if error.response is not None else type(error).__name__
            )
            raise DeliveryError(f"The webhook did not take the alert: {status}.") from None

    return post


def _resolved(value: str) -> str:
    return (value.get_value() or "") if isinstance(value, dg.EnvVar) else value


def _inert(text: str) -> str:
    """Chat reads ``<...>`` as a link or a mention. A zero-width space breaks a bare ``@channel``."""
    return html.escape(text, quote=False).replace("@", "@\u200b")
