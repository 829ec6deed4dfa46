"""The whole workflow, without Dagster: check, record, review, decide to train, train and gate."""
