"""Post each failed check to a chat webhook that takes ``{"text": ...}``, as Slack's does.

Set CHAT_WEBHOOK_URL, and merge ``defs`` into the definitions that hold your monitors.
"""

import html
import json
import os
import urllib.request

import dagster as dg

import dq_assets


def post_to_chat(alert: dq_assets.Alert) -> None:
    # The text can quote the data, and chat reads <...> as a link or a mention.
    message = json.dumps({"text": html.escape(alert.text, quote=False)}).encode()
    request = urllib.request.Request(
        os.environ["CHAT_WEBHOOK_URL"], message, {"Content-Type": "application/json"}
    )
    urllib.request.urlopen(request, timeout=10).close()


defs = dg.Definitions(sensors=[dq_assets.build_alert_sensor(post_to_chat)])
