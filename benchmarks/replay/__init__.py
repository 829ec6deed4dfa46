"""Real tables replayed a batch at a time, with incidents, through a monitor and its baselines."""
