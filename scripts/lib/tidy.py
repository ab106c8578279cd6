"""Runs clang-tidy on each batch or lone C++ file of a build, unless it has passed just as it is.

A pass is remembered outside the checkout, under a hash of the tool, its settings, the compile
command and every file that the compiler reads. So it also serves a clone in another folder.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shapeproof" / "tidy"
TIDY = [
    os.environ.get("CLANG_TIDY", "clang-tidy"),
    "--quiet",
    # Warnings are the compiler's job, and Clang's differ from GCC's.
    "--extra-arg=-w",
    # With a sanitizer on, Abseil includes a header that clang-tidy is installed without.
    "--extra-arg=-fno-sanitize=all",
]


@dataclass(frozen=True)
class Unit:
    file: str
    directory: str
    command: str


@functools.cache
def content_hash(path: Path) -> str:
    # A batch names its files by their whole paths.
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


@functools.cache
def tool_version() -> str:
    return subprocess.check_output([TIDY[0], "--version"], text=True).split("Host CPU")[0]


def cache_entry(unit: Unit) -> Path | None:
    """The file whose presence says that `unit` passed, or None if it does not preprocess."""
    words = shlex.split(unit.command)
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.run([*words, "-M"], cwd=unit.directory, capture_output=True, text=True)
    if rule.returncode != 0:
        return None
    included = shlex.split(rule.stdout.replace("\\\n", " "))[1:]
    files = [ROOT / ".clang-tidy", *(Path(unit.directory, name) for name in included)]
    parts = [tool_version(), *TIDY, *(word for word in words if word != "-Werror")]
    parts += [f"{file} {content_hash(file)}" for file in files]
    return CACHE / hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check(build: Path, unit: Unit) -> bool:
    entry = cache_entry(unit)
    if entry is not None and entry.exists():
        return True
    result = subprocess.run([*TIDY, "-p", str(build), unit.file], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    elif entry is not None:
        entry.touch()
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    units = {
        entry["file"]: Unit(entry["file"], entry["directory"], entry["command"])
        for entry in json.loads((build / "compile_commands.json").read_text())
        if entry["file"].endswith((".cc", ".cxx")) and "/nanobind-" not in entry["file"]
    }
    CACHE.mkdir(parents=True, exist_ok=True)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(functools.partial(check, build), units.values()))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
