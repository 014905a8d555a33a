import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# By the rule in examples/make_tables.py.
TRUE_PRICE = 50_000 + 2_100 * 120 + 6_000 * 4 - 550 * 20 + 18_000


@pytest.mark.database
def test_the_readmes_first_commands_predict_and_a_restart_changes_nothing(start_server):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    commands = next(block for block in blocks if "curl" in block)
    server = start_server()

    def last_reply(script):
        script = script.replace("localhost:8000", f"localhost:{server.port}")
        run = subprocess.run(["bash", "-euc", script], cwd=ROOT, capture_output=True, check=True)
        return json.loads(run.stdout[run.stdout.rindex(b'{"model"') :])

    reply = last_reply(commands)
    assert reply["predictions"] == pytest.approx([TRUE_PRICE], rel=0.02)
    assert reply["lower"][0] < TRUE_PRICE < reply["upper"][0]

    server.kill()
    server.start()
    assert last_reply(commands[commands.rindex("curl") :]) == reply
