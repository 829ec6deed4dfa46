"""What the suggested checks do: describe each column's shape, and judge it against its earlier shapes.

record       the statistics, and the form in which one column of one batch is stored
counts       the exact part, as an analyzer
description  the sampled part, with values, tallies and links
baseline     which earlier records a batch is compared with
series       a series for each statistic, and for each usual value, pattern and character
bands        the range of each series, under one budget of false alarms
findings     what is out of range, grouped by cause, with wording
"""
