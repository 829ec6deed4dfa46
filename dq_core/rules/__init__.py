"""A list of rules, plain and learned, applied to every row of a frame in one pass."""
