"""What a machine allows, and what it lacks."""

import sqlite3
import subprocess
import sys

import psutil
import pytest
from benchmarks.harness import FITLINE, Command
from typer.testing import CliRunner

from fitline.cli import app
from fitline.worker.machine import usable_cores, usable_memory

GIB = 2**30
SERVICE = "system.slice/fitline.service"


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        pytest.param(
            f"0::/{SERVICE}",
            {f"{SERVICE}/memory.max": GIB, f"{SERVICE}/cpu.max": "50000 100000"},
            id="its own",
        ),
        pytest.param(
            f"0::/{SERVICE}",
            {
                f"{SERVICE}/memory.max": "max",
                f"{SERVICE}/cpu.max": "max 100000",
                "system.slice/memory.max": GIB,
                "system.slice/cpu.max": "100000 100000",
                "user.slice/memory.max": 1,
            },
            id="an ancestor's",
        ),
        pytest.param("0::/", {"memory.max": GIB, "cpu.max": "1000 100000"}, id="a container's"),
        pytest.param(
            f"4:memory:/{SERVICE}\n3:cpu,cpuacct:/docker/not-mounted-here\n1:name=systemd:/\n0::/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                f"memory/{SERVICE}/memory.limit_in_bytes": GIB,
                "cpu/cpu.cfs_quota_us": 100000,
                "cpu/cpu.cfs_period_us": 100000,
            },
            id="version 1",
        ),
    ],
)
def test_the_tightest_cgroup_limit_counts(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (usable_memory(tmp_path), usable_cores(tmp_path)) == (GIB, 1)


def test_a_machine_without_cgroups_has_all_its_memory(tmp_path):
    assert usable_memory(tmp_path) == psutil.virtual_memory().total


@pytest.mark.parametrize(
    "command",
    [(*FITLINE, "serve"), (*FITLINE, "worker"), (sys.executable, "-m", "fitline.worker.preload")],
    ids=lambda command: command[-1],
)
def test_a_lack_of_openmp_is_said_at_start(tmp_path, command):
    if sys.platform != "linux":
        pytest.skip("this hides the library from Linux's loader")
    (tmp_path / "libgomp.so.1").touch()
    env = Command(tmp_path, "any", env={"LD_LIBRARY_PATH": str(tmp_path)}).env
    run = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert run.returncode == 1
    assert "install libgomp1" in run.stderr and "Traceback" not in run.stderr


def test_an_old_sqlite_is_said_at_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    result = CliRunner().invoke(app, ["migrate"], env={"FITLINE_HOME": str(tmp_path)})
    assert result.exit_code == 1 and "needs 3.35" in result.output
