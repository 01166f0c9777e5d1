"""`--lib --metric size` beside real programs: `python3 benches/sizes.py PATH/TO/cargo-fourier [LIBRARY...]`.

For each feature of a published library, it prints what `--lib` says the feature adds, and what it adds to the stripped
executable of a small program that uses the library.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOOL = str(Path(sys.argv[1]).resolve())


@dataclass
class Library:
    name: str
    version: str
    always: list[str]
    features: list[str]
    main: str


LIBRARIES = [
    Library(
        "bpaf",
        "0.9.28",
        [],
        ["autocomplete", "docgen", "dull-color", "batteries"],
        """use bpaf::*;
        let (name, count) = (long("name").argument::<String>("NAME"), short('n').argument::<u32>("N"));
        let files = positional::<String>("FILE").many();
        #[cfg(feature = "batteries")]
        let level = batteries::verbose_and_quiet_by_number(1, 0, 3);
        #[cfg(not(feature = "batteries"))]
        let level = short('v').req_flag(()).count();
        let parser = construct!(name, count, level, files).to_options().descr("Greets");
        #[cfg(feature = "docgen")]
        println!("{}{}", parser.render_markdown("app"), parser.render_html("app"));
        #[cfg(feature = "docgen")]
        println!("{}", parser.render_manpage("app", doc::Section::General, None, None, None));
        println!("{:?}", parser.run());""",
    ),
    Library(
        "regex",
        "1.13.2",
        ["std"],
        ["unicode-gencat", "unicode-script", "unicode-case", "perf-dfa", "perf-literal", "perf-backtrack"],
        """let words: Vec<String> = std::env::args().collect();
        println!("{:?}", regex::Regex::new(&words[1]).unwrap().captures(&words[2]));""",
    ),
    Library(
        "chrono",
        "0.4.46",
        ["std"],
        ["unstable-locales", "clock", "now", "oldtime"],
        """let words: Vec<String> = std::env::args().collect();
        let time = chrono::DateTime::parse_from_str(&words[1], &words[2]).unwrap();
        println!("{}", time.format(&words[3]));
        #[cfg(feature = "now")]
        println!("{}", chrono::Utc::now());
        #[cfg(feature = "clock")]
        println!("{}", chrono::Local::now());
        #[cfg(feature = "unstable-locales")]
        println!("{}", time.format_localized(&words[3], words[4].as_str().try_into().unwrap()));""",
    ),
]


def run(folder: Path, *words: str) -> str:
    return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_program(folder: Path, library: Library) -> None:
    lines = ['[package]\nname = "program"\nedition = "2024"\n[profile.release]\nstrip = true\n[dependencies]']
    needs = f'version = "={library.version}", default-features = false, features = {json.dumps(library.always)}'
    lines += [f"{library.name} = {{ {needs} }}", "[features]"]
    lines += [f'{feature} = ["{library.name}/{feature}"]' for feature in library.features]
    (folder / "src").mkdir(parents=True)
    (folder / "Cargo.toml").write_text("\n".join(lines))
    (folder / "src/main.rs").write_text(f"fn main() {{ {library.main} }}")


def compare(scratch: Path, library: Library) -> None:
    program, copy = scratch / "program", scratch / "library"
    write_program(program, library)
    packages = json.loads(run(program, "cargo", "metadata", "--quiet", "--format-version=1"))["packages"]
    manifest = next(package["manifest_path"] for package in packages if package["name"] == library.name)
    shutil.copytree(Path(manifest).parent, copy)

    def in_program(features: list[str]) -> int:
        run(program, "cargo", "build", "--quiet", "--release", "--target-dir=out", "--features", ",".join(features))
        return (program / "out/release/program").stat().st_size

    def by_lib(features: list[str]) -> float:
        names = ",".join(library.always + features)
        only = ["--features", names, "--include-features", names or library.features[0]]
        run(copy, TOOL, "--lib", "--metric", "size", "--quiet", *only)
        return float(json.loads(run(copy, TOOL, "predict", "--json", "--features", names))["predicted"])

    plain, plain_by_lib = in_program([]), by_lib([])
    for feature in library.features:
        said, paid = by_lib([feature]) - plain_by_lib, in_program([feature]) - plain
        print(f"| {library.name} | `{feature}` | {said / 1000:+,.1f} | {paid / 1000:+,.1f} |", flush=True)


def main() -> None:
    print("| Library | Feature | `--lib`, kB | The program, kB |\n|---|---|--:|--:|")
    for library in LIBRARIES:
        if library.name in sys.argv[2:] or len(sys.argv) == 2:
            with tempfile.TemporaryDirectory() as scratch:
                compare(Path(scratch), library)


if __name__ == "__main__":
    main()
