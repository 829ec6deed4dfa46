"""Judging a whole table by what is new in it: its time column slices it into periods."""
