"""Figures from real builds of the fixtures: `python3 benches/fixtures.py PATH/TO/cargo-fourier [SECTION...]`.

It works on copies in a temporary folder. The `sort` section needs cargo-hack on the PATH, and `regex` needs Linux.
"""

import csv
import io
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

TOOL = str(Path(sys.argv[1]).resolve())
Json = dict[str, Any]


def run(*words: str) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def fourier(*words: str) -> Json:
    result = subprocess.run([TOOL, *words, "--json", "--quiet"], check=False, stdout=subprocess.PIPE)
    document: Json = json.loads(result.stdout)
    return document


def seconds(*words: str) -> float:
    started = time.perf_counter()
    run(*words)
    return time.perf_counter() - started


def measurements(model: str) -> dict[frozenset[str], float]:
    """Each measured feature set's time. The table is left in ../rows.csv."""
    fourier("report", "--model", model, "--csv", "../rows.csv")
    rows = csv.DictReader(io.StringIO(Path("../rows.csv").read_text()))
    return {frozenset(name for name, cell in row.items() if cell == "1"): float(row["time"]) for row in rows}


def sort() -> None:
    """The main job, its error on further configurations, and the powerset that it replaces."""
    started = time.perf_counter()
    study = fourier("--bench", "sort", "--gamma", "0.15", "--out", "../study")
    wall, metric = time.perf_counter() - started, study["metrics"][0]
    print(f"{study['measured']} builds in {wall:.0f} s: {metric['certificate']}")

    started = time.perf_counter()
    again = fourier("--bench", "sort", "--gamma", "0.15", "--out", "../study")
    print(f"unchanged rerun: {again['built']} builds in {time.perf_counter() - started:.1f} s")

    fourier("--shard", "1/1", "--budget", "100", "--seed", "99", "--out", "../shard")
    fourier("merge", "../shard", "--out", "../further")
    speed = metric["defaults"] / fourier("--budget", "101", "--out", "../further")["metrics"][0]["defaults"]
    values = [value * speed for value in measurements("../further").values()]
    predicted = fourier("predict", "--model", "../study", "--table", "../rows.csv")["metrics"][0]["predicted"]
    spread = max(*values, *metric["range"]) - min(*values, *metric["range"])
    error = statistics.mean((2 * (a - b) / spread) ** 2 for a, b in zip(values, predicted, strict=True))
    print(f"error on {len(values)} further configurations: {error:.4f}")

    hack = ["cargo", "hack", "bench", "--bench", "sort", "--feature-powerset", "--exclude-features", "default"]
    hack += ["--mutually-exclusive-features", "median3,ninther"]
    listing = seconds(*hack, "--print-command-list")
    commands = run(*hack, "--print-command-list").splitlines()
    each = statistics.mean(seconds("sh", "-c", command) for command in random.Random(0).sample(commands, 20))
    whole = listing + each * len(commands)
    print(f"cargo hack: {len(commands)} sets at {each:.2f} s are {whole / 3600:.1f} h, {whole / wall:.0f} times longer")


def gate() -> None:
    """False alarms after an edit to untimed code, and a slowdown planted under one pair of features."""
    Path(".gitignore").write_text("target\n")
    for words in (["init"], ["add", "."], ["-c", "user.name=x", "-c", "user.email=x@example.org", "commit", "-m", "x"]):
        run("git", *words)
    bench, library = Path("benches/sort.rs"), Path("src/lib.rs")
    original = bench.read_text()
    usage = 'fn main() {\n    assert!(std::env::args().all(|word| word != "--usage"), "sorts a mix of inputs");'
    bench.write_text(original.replace("fn main() {", usage))
    results = [fourier("check", "--base", "HEAD") for _ in range(10)]
    print("untimed edit:", [(result["verdict"], result["equal_executables"]) for result in results])

    bench.write_text(original)
    start = "pub fn sort_strings(items: &mut [&str]) {"
    planted = '#[cfg(all(feature = "gallop", feature = "key-cache"))]\n'
    planted += "std::thread::sleep(std::time::Duration::from_millis(15));"
    library.write_text(library.read_text().replace(start, start + planted))
    results = [fourier("check", "--base", "HEAD", "--seed", str(seed)) for seed in range(10)]
    named = [[found["when"] for found in result["regressions"]] for result in results]
    print(f"planted: named in {named.count([{'on': ['gallop', 'key-cache'], 'off': []}])} of 10:", named)
    print("configurations compared:", [result["measured"] for result in results])


def clean_build(features: list[str]) -> tuple[float, str]:
    """The CPU seconds of a build from nothing by plain Cargo, and a copy of its executable."""
    shutil.rmtree("../plain", ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = ["cargo", "bench", "--no-run", "--bench", "search", "--target-dir", "../plain", "--message-format=json"]
    messages = run(*words, "--no-default-features", "--features", ",".join(features))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    executable = re.findall(r'"executable":"([^"]+)"', messages)[-1]
    copy = shutil.copy(executable, "../with-" + "-".join(features))
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, str(copy)


def regex() -> None:
    """The main job and our share of it, `best` against an exhaustive run, a direct A/B test, and build times."""
    started = time.perf_counter()
    with subprocess.Popen([TOOL, "--quiet", "--out", "../study"], stdout=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    wall, own = time.perf_counter() - started, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    study = fourier("report", "--model", "../study")
    print(f"{study['measured']} builds in {wall:.0f} s, {own:.1f} CPU s of them ours ({own / wall:.1%})")
    print(study["metrics"][0]["certificate"])
    shutil.copy("../study/model.json", "../certified.json")

    fourier("--gamma", "0.0001", "--out", "../study")
    times = measurements("../study")
    for seed in range(3):
        best = fourier("best", "--seed", str(seed), "--out", f"../best-{seed}")
        behind = times[frozenset(best["features"])] / min(times.values()) - 1
        print(f"best: {best['features']} in {best['measured']} builds, {behind:.1%} behind the fastest of {len(times)}")
    floor = study["metrics"][0]["noise_floor"] / 12 / statistics.median(times.values())
    print(f"standard error of a recorded value: {floor:.1%}")

    options: list[str] = study["space"]["options"]
    singles = [effect["features"] for effect in study["metrics"][0]["effects"] if effect["order"] == 1][:3]
    sets: list[list[str]] = [[], *singles, *fourier("space", "--sample", "6")["samples"]]
    errors, executables = [], []
    for features in sets:
        builds = [clean_build(features) for _ in range(2)]
        executables.append(builds[0][1])
        only = ["--metric", "build-time", "-F", ",".join(features), "--skip", ",".join(options), "--out", "../time"]
        added_up = fourier("--bench", "search", *only)["metrics"][0]["range"][0] / 1e9
        errors.append(abs(added_up / statistics.mean(cpu for cpu, _ in builds) - 1))
    print(f"build-time: median error {statistics.median(errors):.1%}, largest {max(errors):.1%}")

    def predicted(features: list[str]) -> float:
        return float(fourier("predict", "--model", "../certified.json", "-F", ",".join(features))["predicted"])

    for features, executable in zip(singles, executables[1:], strict=False):
        direct = statistics.median(seconds(executable) / seconds(executables[0]) for _ in range(21))
        print(f"{features} alone: direct {direct - 1:+.0%}, model {predicted(features) / predicted([]) - 1:+.0%}")


def main() -> None:
    sections: list[tuple[Callable[[], None], str]] = [(sort, "sort"), (gate, "sort"), (regex, "regex")]
    fixtures = Path(__file__).resolve().parent.parent / "fixtures"
    for section, fixture in sections:
        if section.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            print(f"## {section.__name__}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
                ignore = shutil.ignore_patterns("target", "fourier.out")
                os.chdir(shutil.copytree(fixtures / fixture, f"{scratch}/{fixture}", ignore=ignore))
                section()
                os.chdir(fixtures)


if __name__ == "__main__":
    main()
