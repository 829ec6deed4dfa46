"""A copy of the released home, and what the release read from it."""

import json
import shutil
from pathlib import Path

import dq_core

ANSWERS = Path(__file__).with_name("answers")


def unpack(folder):
    shutil.unpack_archive(Path(__file__).with_name("home.tar.gz"), folder, filter="data")
    return dq_core.Stores(folder)


def answer(name):
    return json.loads((ANSWERS / f"{name}.json").read_text())
