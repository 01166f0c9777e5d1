"""Times `cargo install` and `cargo test` from cold, for the last commit and for another revision.

Usage: python3 benches/install.py REVISION [install] [test]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
COMMANDS = {
    "install": [["cargo", "install", "--locked", "--offline", "--path", ".", "--root", "installed"]],
    "test": [["cargo", "test", "--locked", "--no-run"], ["cargo", "test", "--locked"]],
}


def cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(revision: str, section: str) -> None:
    """Prints a row for each command of a section, which start from an empty target folder and downloaded crates."""
    environment = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    with tempfile.TemporaryDirectory() as clone:
        commit = subprocess.check_output(["git", "rev-parse", revision], cwd=REPOSITORY, text=True).strip()
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", REPOSITORY, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
        subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=clone, check=True)
        for command in COMMANDS[section]:
            started, cpu_before = time.monotonic(), cpu_of_children()
            finished = subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True)
            seconds, cpu = time.monotonic() - started, cpu_of_children() - cpu_before
            if finished.returncode != 0:
                sys.exit(finished.stdout + finished.stderr)
            crates = sum(line.strip().startswith("Compiling ") for line in finished.stderr.splitlines())
            words = " ".join(word for word in command if word in ("cargo", section, "--no-run"))
            print(f"| `{words}` | {revision} | {crates} | {seconds:.0f} | {cpu:.0f} |", flush=True)


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(COMMANDS):
        sys.exit(__doc__)
    print("| Command | Revision | Crates compiled | Seconds | CPU seconds |\n|---|---|--:|--:|--:|")
    for section in sys.argv[2:] or COMMANDS:
        for revision in (sys.argv[1], "HEAD"):
            measure(revision, section)


if __name__ == "__main__":
    main()
