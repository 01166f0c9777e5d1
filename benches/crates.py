"""Figures from published crates: `python3 benches/crates.py SECTION TOOL [TOOL...] [--only CRATE,...]`.

`study` times a certified study with each TOOL, a `cargo-fourier` executable. `quick` times `--quick` beside
`cargo hack --each-feature`, and checks its largest effects against a direct A/B test; it needs cargo-hack and
hyperfine on the PATH. Every timing starts after an edit, with the dependencies of the default features built.
"""

import argparse
import json
import math
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
DIRECT_PAIRS = 15
CHECKED_EFFECTS = 3
SECONDS_IN = {"ps": 1e-12, "ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class CannotMeasure(Exception):
    """A tool gave no result for a crate, and has printed why."""


@dataclass
class Crate:
    name: str
    # None for a fixture.
    version: str | None
    target: tuple[str, str]
    # The benchmarks to run, for Criterion. A program without one is timed whole.
    filter: str | None = None
    arguments: tuple[str, ...] = ()
    # What a user of cargo hack must add for the target to build at all.
    needs: str = ""
    gamma: float = 0.15

    @property
    def is_bench(self) -> bool:
        return self.target[0] == "--bench"

    @property
    def cargo_flags(self) -> list[str]:
        return ["--profile", "bench" if self.is_bench else "release", *self.target]


CRATES = [
    Crate("k256", "0.14.0", ("--bench", "point"), "/(mul|mul_by_generator|add)$", needs="arithmetic,std", gamma=0.3),
    Crate("fast-tlsh", "0.1.10", ("--example", "hash-file"), arguments=("../random",), needs="std,easy-functions"),
    Crate("glam", "0.30.10", ("--bench", "quat"), "quat (mul quat|slerp|from ypr)$", needs="std", gamma=0.3),
    Crate("regex", None, ("--bench", "search")),
    Crate("hashbrown", "0.17.2", ("--bench", "bench"), "^(insert|lookup)_foldhash_random$", needs="default-hasher"),
    Crate("tinyvec", "1.10.0", ("--bench", "macros"), "/(16|33) of 32$", needs="alloc", gamma=0.3),
    Crate("bytecount", "0.6.9", ("--bench", "bench"), "^counts/hyper/(1000|100000)$"),
    Crate("half", "2.7.1", ("--bench", "convert"), "convert_(from|to)_f32_slice/large$", gamma=0.3),
]


def run(*words: str, check: bool = True) -> str:
    return subprocess.run(words, check=check, capture_output=True, text=True).stdout


@contextmanager
def copy_of(crate: Crate) -> Iterator[None]:
    """Works in a fresh copy of the crate, with its input files beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        source = FIXTURES / crate.name
        if crate.version:
            run("cargo", "info", f"{crate.name}@{crate.version}")
            home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
            source = next(home.glob(f"registry/src/*/{crate.name}-{crate.version}"))
        shutil.copytree(source, "crate", ignore=shutil.ignore_patterns("target", "fourier.out"))
        Path("random").write_bytes(random.Random(0).randbytes(10_000_000))
        os.chdir("crate")
        run("cargo", "fetch")
        try:
            yield
        finally:
            os.chdir(FIXTURES)


def edit() -> None:
    with Path("src/lib.rs").open("a") as source:
        source.write("// edited\n")


def fourier(tool: str, crate: Crate, *flags: str) -> Json:
    subject = [*crate.target, *(["--filter", crate.filter] if crate.filter else [])]
    words = [tool, *subject, *flags, "--json", "--quiet", "--", *crate.arguments]
    output = subprocess.run(words, check=False, stdout=subprocess.PIPE).stdout
    if not output:
        raise CannotMeasure(tool)
    document: Json = json.loads(output)
    return document


def timed_fourier(tool: str, crate: Crate, *flags: str) -> tuple[Json, float]:
    fourier(tool, crate, "--budget", "1", "--out", "../warm")
    edit()
    started = time.perf_counter()
    return fourier(tool, crate, *flags, "--out", "../out"), time.perf_counter() - started


def study(crate: Crate, tools: list[str]) -> float:
    """Gives the first tool's time over the last one's."""
    times = []
    for tool in tools:
        with copy_of(crate):
            found, seconds = timed_fourier(tool, crate, "--gamma", str(crate.gamma))
        certified = all(metric["certificate"]["certified"] for metric in found["metrics"])
        print(f"{crate.name}, {tool}: {seconds:.0f} s, {found['measured']} measured, {certified=}", flush=True)
        times.append(seconds)
    return times[0] / times[-1]


def cargo_hack(crate: Crate) -> float:
    """The seconds that a careful user waits today: the harness at its defaults, or hyperfine."""
    needs = ["--features", crate.needs] if crate.needs else []
    run("cargo", "build", *crate.cargo_flags, *needs)
    edit()
    timer = Path("../timer").resolve()
    timer.write_text('#!/bin/sh\nexec hyperfine --shell=none --warmup=1 "$*"\n')
    timer.chmod(0o755)
    runner = [] if crate.filter else ["--config", f"target.'cfg(all())'.runner='{timer}'"]
    verb = "bench" if crate.is_bench else "run"
    words = ["cargo", "hack", verb, *crate.cargo_flags, "--each-feature", "--keep-going", *runner, *needs]
    started = time.perf_counter()
    # Some features fail, so the exit code says little.
    output = run(*words, "--", *([crate.filter] if crate.filter else crate.arguments), check=False)
    if not re.search(r"time:|Time \(mean", output):
        raise SystemExit("cargo hack timed nothing; are cargo-hack and hyperfine on the PATH?")
    return time.perf_counter() - started


def executable(crate: Crate, features: list[str], name: str) -> str:
    """A copy of what plain Cargo builds."""
    words = ["cargo", "build", *crate.cargo_flags, "--message-format=json", "--no-default-features"]
    built = re.findall(r'"executable":"([^"]+)"', run(*words, "--features", ",".join(features)))[-1]
    return str(shutil.copy(built, f"../{name}"))


def run_directly(crate: Crate, program: str, metric: str) -> float:
    started = time.perf_counter()
    if not crate.filter:
        subprocess.run([program, *crate.arguments], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started
    flags = ["--bench", "-n", "--warm-up-time=0.1", "--measurement-time=0.2", "--nresamples=1001"]
    # Criterion before 0.5 has no --exact.
    output = run(program, *flags, f"^{re.escape(metric)}$")
    # Its bencher format is simpler, but has whole nanoseconds only.
    value, unit = re.findall(r"time: +\[\S+ \S+ (\S+) (\S+) ", output)[0]
    return float(value) * SECONDS_IN[unit]


def direct_change(crate: Crate, before: list[str], after: list[str], metric: str) -> tuple[float, float, float]:
    """The median change over alternating runs, and its 95% interval."""
    old, new = executable(crate, before, "before"), executable(crate, after, "after")
    changes = [run_directly(crate, new, metric) / run_directly(crate, old, metric) - 1 for _ in range(DIRECT_PAIRS)]
    changes.sort()
    return statistics.median(changes), changes[3], changes[-4]


def quick(crate: Crate, tools: list[str]) -> float:
    """Gives the time of cargo hack over that of `--quick`."""
    with copy_of(crate):
        found, seconds = timed_fourier(tools[-1], crate, "--quick")
        baseline = cargo_hack(crate)
        print(f"{crate.name}: {seconds:.0f} s and {found['built']} builds; cargo hack {baseline:.0f} s", flush=True)
        flips = [(metric["name"], flip) for metric in found["metrics"] for flip in metric["from_defaults"]]
        timed = [(name, flip) for name, flip in flips if flip["measured"] and not flip["same_code"]]
        for name, flip in sorted(timed, key=lambda pair: -abs(math.log1p(pair[1]["change"])))[:CHECKED_EFFECTS]:
            change, low, high = direct_change(crate, found["space"]["defaults"], flip["features"], name)
            agree = low <= flip["high"] and flip["low"] <= high
            print(
                f"  {name}, {flip['feature']} {flip['turned']}: {flip['change']:+.0%} ({flip['low']:+.0%} to "
                f"{flip['high']:+.0%}); directly {change:+.0%} ({low:+.0%} to {high:+.0%}); {agree=}",
                flush=True,
            )
    return baseline / seconds


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("section", choices=["study", "quick"])
    parser.add_argument("tools", nargs="+", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--only", type=lambda names: names.split(","), default=[crate.name for crate in CRATES])
    arguments = parser.parse_args()
    section = study if arguments.section == "study" else quick
    ratios = []
    for crate in (crate for crate in CRATES if crate.name in arguments.only):
        try:
            ratios.append(section(crate, arguments.tools))
        except CannotMeasure as tool:
            # Only a tool that is there for comparison may fail.
            if str(tool) == arguments.tools[-1]:
                raise
            print(f"{crate.name} is left out, since {tool} cannot measure it", flush=True)
    print(f"geometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
