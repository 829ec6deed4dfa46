"""The ``build_*`` factories. Each returns ordinary Dagster definitions."""
