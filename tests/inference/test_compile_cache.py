"""The cache of compiled loops, as one process after another finds it."""

import os
import subprocess
import sys

import pytest

STEPS = """
from enum import IntEnum
from fitline.inference.compiled import NUMBER, compiled

class Kind(IntEnum):
    ONE = 1

OFFSET = 100.0

@compiled(NUMBER)
def step(value):
    return value * 2
"""
LOOP = """
from fitline.inference.compiled import NUMBER, compiled
from steps import OFFSET, Kind, step

@compiled(NUMBER)
def loop(value):
    return step(value) + OFFSET + Kind.ONE.value

print(loop(10.0), "cached" if loop.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    """Runs LOOP. Root can write anywhere, so an unwritable folder is one whose name a file has."""
    (tmp_path / "steps.py").write_text(STEPS)
    (tmp_path / "loop.py").write_text(LOOP)
    blocked = str(tmp_path / "loop.py" / "folder")
    names = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "FITLINE_HOME")

    def run_loop(**env):
        env = os.environ | dict.fromkeys(names, blocked) | env
        command = [sys.executable, "-B", tmp_path / "loop.py"]
        return subprocess.check_output(command, env=env, text=True).strip()

    return run_loop


def test_a_change_in_another_file_is_never_served_stale(run, tmp_path):
    assert (run(), run()) == ("121.0 compiled", "121.0 cached")
    steps = tmp_path / "steps.py"
    for old, new, result in (("* 2", "* 3", 131), ("100.0", "200.0", 231), ("= 1\n", "= 5\n", 235)):
        steps.write_text(steps.read_text().replace(old, new))
        assert run() == f"{result}.0 compiled"


def test_a_damaged_cache_is_made_again(run, tmp_path):
    run()
    for path in tmp_path.glob("__pycache__/*.loop"):
        os.truncate(path, path.stat().st_size // 2)
    assert (run(), run()) == ("121.0 compiled", "121.0 cached")


def test_a_read_only_install_uses_the_services_home_or_else_no_cache(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert run() == "121.0 compiled"
    home = str(tmp_path)
    assert (run(FITLINE_HOME=home), run(FITLINE_HOME=home)) == ("121.0 compiled", "121.0 cached")
