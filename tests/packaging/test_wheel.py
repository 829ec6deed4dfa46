"""The quick part of packaging. ``.ci/packaging`` installs it in new environments."""

import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_the_packages_and_its_command_runs(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)

    for package in ("dq_core", "dq_assets"):
        sources = [
            *(ROOT / package).rglob("*.py"),
            ROOT / package / "py.typed",
            ROOT / package / "__init__.pyi",
        ]
        assert [path for path in sources if not (site / path.relative_to(ROOT)).exists()] == []
    [metadata] = site.glob("*.dist-info")
    assert {path.name for path in site.iterdir()} == {"dq_core", "dq_assets", metadata.name}
    assert "dq = dq_assets.cli:main" in (metadata / "entry_points.txt").read_text()

    code = "import dq_assets.cli as cli; print(cli.__file__); cli.main(['models'])"
    where, answer = subprocess.check_output([sys.executable, "-c", code], cwd=site, text=True).splitlines()
    assert site in Path(site, where).parents
    assert "There are no models" in answer
