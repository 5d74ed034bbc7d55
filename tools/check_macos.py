"""Checks on Linux that every source file compiles for a Mac with Apple silicon.

    check_macos.py PREFIX FOLDER COMMANDS

PREFIX is the conda environment that the Makefile makes. It has the newest libraries, and zig, which
brings clang, libc++ and macOS's C headers. FOLDER keeps the results, so a second check is quick.
COMMANDS is the compile_commands.json of a build, which tells the translation units.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = "arm64-apple-macos13"
NEWEST_HEADERS = (
    "CLI absl flatbuffers fmt gmock gtest hwy nlohmann oneapi openssl re2 tbb utf8 utf8.h yaml-cpp "
    "zip.h zipconf.h"
)
SYSTEM_HEADERS = "protozero tsl"
# What the CMake files define. Only the syntax is checked, so any text will do.
TEXTS = ("PIPPIN_VERSION", "PIPPIN_DEMO_MODEL", "PIPPIN_FUZZ_FINDINGS", "PIPPIN_TESTS")
# Apple's frameworks cannot be had here, so Pippin's own declarations stand in for them.
OBJECTIVE_C = f"-x objective-c++ -fobjc-arc -fobjc-arc-exceptions -isystem{ROOT}/tools/stand_ins"


def link_headers(folder: Path, origin: Path, names: str) -> None:
    """Only these: the rest of `origin` would hide a header that a Mac does not have."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names.split():
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(origin / name)


def zig_flags(zig: Path, folder: Path) -> list[str]:
    """The include paths and the settings of libc++ that zig would pass to its clang."""
    command = f"c++ -target aarch64-macos -### -c {ROOT}/src/base/error.cc -o {folder}/unused.o"
    caches = {
        "ZIG_GLOBAL_CACHE_DIR": str(folder / "zig"),
        "ZIG_LOCAL_CACHE_DIR": str(folder / "zig"),
    }
    plan = subprocess.run(
        [zig, *command.split()], capture_output=True, text=True, env=os.environ | caches
    ).stderr
    includes = re.findall(r'"-isystem" "([^"]+)"', plan)
    settings = re.findall(r'"-D" "(_LIBCPP[^"]+)"', plan)
    if not includes or not settings:
        sys.exit(f"zig does not say how it compiles for macOS:\n{plan}")
    # It gives the paths that lie under the working folder as relative ones.
    return [f"-isystem{Path(path).resolve()}" for path in includes] + [f"-D{s}" for s in settings]


def compiler(prefix: Path, folder: Path) -> str:
    packages = next(prefix.glob("lib/python3*/site-packages")).resolve()
    zig = packages / "ziglang/zig"
    link_headers(folder / "include", prefix / "include", NEWEST_HEADERS)
    link_headers(folder / "include", Path("/usr/include"), SYSTEM_HEADERS)
    libraries = [
        folder / "include",
        packages / "nanobind/include",
        *prefix.glob("include/python3*"),
    ]
    words = [str(zig), "clang", "-target", TARGET, "-nostdinc", *zig_flags(zig, folder)]
    words += [f"-isystem{path}" for path in libraries]
    words += [f"-I{ROOT / name}" for name in ("src", "include", "tests", "tests/fuzz")]
    words += [f'-D{name}=""' for name in TEXTS]
    words += ["-DPIPPIN_HAS_COREML", "-DFLATBUFFERS_LOCALE_INDEPENDENT=0"]
    words += ["-std=c++20", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]
    return shlex.join(words)


def precompiled_headers() -> str:
    listed = re.search(
        r"target_precompile_headers\([^)]*", (ROOT / "cmake/folders.cmake").read_text()
    )
    assert listed is not None
    return "".join(f"#include {name}\n" for name in re.findall(r"<\S+>", listed[0]))


def translation_units(commands: Path) -> dict[Path, str]:
    """Each with the command that compiles it on this system."""
    units = {Path(entry["file"]): entry["command"] for entry in json.loads(commands.read_text())}
    units.setdefault(ROOT / "python/core.cc", "-DPIPPIN_INTERNAL")  # A build may lack nanobind.
    return {unit: command for unit, command in units.items() if unit.suffix == ".cc"}


def build_file(prefix: Path, folder: Path, commands: Path) -> str:
    """In ninja's language. common.h is made by a rule, so that it changes only when it must."""
    schemas = {f"include/{path.stem}_generated.h": path for path in ROOT.glob("src/**/*.fbs")}
    headers = shlex.quote(precompiled_headers().replace("\n", "\\n"))
    lines = [
        f"cxx = {compiler(prefix, folder)}",
        f"rule list\n  command = printf {headers} > $out",
        f"rule flatc\n  command = {prefix}/bin/flatc --cpp -o include $in",
        "rule precompile\n  depfile = $out.d\n  description = $in",
        "  command = $cxx -x c++-header -fpch-instantiate-templates -MD -MF $out.d $in -o $out",
        "rule check\n  depfile = $out.d\n  description = $in",
        "  command = $cxx $flags -fsyntax-only -MD -MF $out.d -MT $out $in && touch $out",
        "build common.h: list",
        "build common.pch: precompile common.h",
        *(f"build {header}: flatc {schema}" for header, schema in schemas.items()),
    ]
    for source, command in translation_units(commands).items():
        stamp = source.relative_to(ROOT).with_suffix(".checked")
        lines.append(f"build {stamp}: check {source} | common.pch {' '.join(schemas)}")
        # As in the real build, where a file that lacks an #include has nothing to hide behind.
        flags = ["-include-pch common.pch"] * ("cmake_pch" in command)
        flags += ["-DPIPPIN_INTERNAL"] * ("PIPPIN_INTERNAL" in command)
        lines.append(f"  flags = {' '.join(flags)}")
    for source in ROOT.glob("src/**/*.mm"):
        lines.append(f"build {source.relative_to(ROOT).with_suffix('.checked')}: check {source}")
        lines.append(f"  flags = {OBJECTIVE_C}")
    return "\n".join(lines) + "\n"


def main() -> int:
    prefix, folder, commands = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir(exist_ok=True)
    (folder / "build.ninja").write_text(build_file(prefix, folder, commands))
    return subprocess.run(["ninja", "-C", folder, "-k", "0", f"-j{os.cpu_count()}"]).returncode


if __name__ == "__main__":
    sys.exit(main())
