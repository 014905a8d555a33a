import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(language):
    manual = (ROOT / "docs" / "client.md").read_text()
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL))


def test_the_manuals_examples_run(server, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("FITLINE_URL", server.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    exec(examples("python"), {})
    printed = subprocess.check_output(["sh", "-ec", examples("sh")], text=True)

    assert server.get("/models/house-prices")["aliases"] == ["production"]
    assert "prediction,lower,upper" in printed
    assert (
        "store,week,prediction\nnorth,2025-12-29," in printed
        and printed.count("\nsouth,2026-") == 7
    )
