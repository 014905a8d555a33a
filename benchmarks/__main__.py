"""Run every benchmark, or those that are named, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

every = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if '\nif __name__ == "__main__":' in path.read_text()
]
failed = []
for name in sys.argv[1:] or every:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
