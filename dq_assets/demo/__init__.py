"""``dq demo``: real flights and a made-up shop's dbt project under monitors, with planted incidents."""
