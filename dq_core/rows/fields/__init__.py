"""From columns to fields: the rows of doubles, NaN for null, that every kind of evidence reads.

Most columns give one field. A timestamp also gives its hour, weekday and month, and its distance from
the clock. A new kind of field is a subclass of ``Field``, listed in ``schema.KINDS``.
"""
