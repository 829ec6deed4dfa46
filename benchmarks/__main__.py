"""Print every benchmark beside its baseline: ``uv run python -m benchmarks [SUITE ...]``."""

import argparse
import importlib
import os
import pkgutil
from pathlib import Path

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")

# A suite is a module of this folder whose figures() yields Figure objects.
SUITES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    chosen = parser.parse_args().suites or SUITES
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"no suite named {', '.join(sorted(unknown))}")
    for name in chosen:
        print(f"\n{name}", flush=True)
        for figure in importlib.import_module(f"benchmarks.suites.{name}").figures():
            print(f"  {figure}", flush=True)


if __name__ == "__main__":
    main()
