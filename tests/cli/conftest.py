import json
import shlex
from dataclasses import dataclass

import pytest

from dq_assets.cli import main
from tests.storage import samples


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def stores(dq_home):
    return samples.new_stores(dq_home)


@pytest.fixture
def trained(stores):
    stores.registry.save("orders", samples.model())
    return stores


@pytest.fixture
def dq(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with good.csv, today.csv and bad.csv, whose prices are in cents."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dq_assets.cli.console._LONG_WORK_SECONDS", 3600)
    samples.orders().to_csv("good.csv", index=False)
    today = samples.orders(300, seed=1)
    today.to_csv("today.csv", index=False)
    today.assign(price=today["price"] * 100).to_csv("bad.csv", index=False)

    def run(line):
        with pytest.raises(SystemExit) as done:
            main(shlex.split(line))
        return Outcome(done.value.code, *capsys.readouterr())

    return run
