"""How the parts of a model hand over what they have learned, to be stored."""

from typing import Any

State = dict[str, Any]  # of numbers, text, arrays, tuples, other states, and parts that have a ``state()``


def state_of(part: object, keys: str) -> State:
    """These attributes. The keys are the stored format, so they are spelt out and not introspected."""
    return {key: getattr(part, key) for key in keys.split()}
