"""The kernel cache, seen from new processes that run a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import dq_core
from dq_core.trees.compiler import inlined

PREDICT = """
import sys
import numpy as np
from dq_core.trees import Ensemble, Feature, Tree, TreeBank, prediction
stump = Tree(*map(np.array, ([0, 0, 0], [0, 0, 0], [1, -1, -1], [2, -1, -1], [0, 3, 4], [2, 1, 1])))
assert TreeBank([Ensemble([Feature(0)], [stump])]).predict(np.array([[-1, 1]])).tolist() == [[3, 4]]
cached = prediction._predict.stats.cache_hits
assert not (cached and "scipy.linalg" in sys.modules), "loading from the cache imported the compiler"
print("cached" if cached else "compiled", end="")
"""


@pytest.fixture
def install(tmp_path):
    source = Path(dq_core.__file__).parent
    shutil.copytree(source, tmp_path / "dq_core", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def predict_together(install, processes=1):
    home = str(install / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-c", PREDICT]
    started = [
        subprocess.Popen(command, cwd=install, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(processes)
    ]
    outputs = [process.communicate()[0] for process in started]
    assert [process.returncode for process in started] == [0] * processes
    return outputs


def test_processes_that_start_together_leave_a_good_cache_and_a_damaged_one_is_survived(install):
    assert "compiled" in predict_together(install, 2)
    assert predict_together(install) == ["cached"]
    (entry,) = install.glob("dq_core/trees/__pycache__/*.nbc")
    entry.write_bytes(entry.read_bytes()[:100])
    assert predict_together(install) == ["compiled"]


def test_nowhere_to_write_a_cache(install):
    # Files where the folders would go stop even root, whom permissions do not.
    (install / "dq_core/trees/__pycache__").touch()
    (install / "home").touch()
    assert predict_together(install) == ["compiled"]


def test_numba_still_has_the_private_names_that_we_use():
    assert callable(numba.njit(cache=True)(predict_together)._cache._load_overload)
    with pytest.raises(numba.NumbaError, match=r"NRT|returning of array"):  # _nrt=False forbids allocation
        inlined(lambda: np.empty(3))()
