"""Post each incident, and its end, to a chat webhook that takes ``{"text": ...}``, as Slack's does.

Set CHAT_WEBHOOK_URL, and merge ``defs`` into the definitions that hold your monitors.
"""

import dagster as dg

import dq_assets

post_to_chat = dq_assets.webhook_notifier(dg.EnvVar("CHAT_WEBHOOK_URL"))

defs = dg.Definitions(sensors=[dq_assets.build_alert_sensor(post_to_chat, on_resolved=post_to_chat)])
