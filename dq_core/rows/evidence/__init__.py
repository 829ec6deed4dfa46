"""The kinds of evidence against a row. A new one follows ``protocol.Evidence``, and is listed in
``scoring.detector.EVIDENCE``."""
