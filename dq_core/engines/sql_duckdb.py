from dq_core.engines.kinds import arrow_kind as arrow_kind
