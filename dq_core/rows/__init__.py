"""Row anomalies: columns, features, trees, a calibrated score, a reason, a verdict on the batch."""
