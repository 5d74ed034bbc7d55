"""Builds a wheel that holds the Debian libraries it needs, and their licences."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DESTINATION = ROOT / "build-wheel/dist"
# Their headers are compiled in, so auditwheel does not see them.
HEADER_PACKAGES = (
    "libcli11-dev",
    "libflatbuffers-dev",
    "libprotozero-dev",
    "libutfcpp-dev",
    "nlohmann-json3-dev",
    "robin-map-dev",
)


def run_module(*words: str | Path) -> None:
    with_patchelf = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    # CMake's own name for the compiler, so that ccache finds the results of the main build.
    environment = {"CXX": "c++", **os.environ, "PATH": with_patchelf}
    subprocess.run([sys.executable, "-m", *words], check=True, env=environment)


def package_of(bundled: Path) -> str:
    """auditwheel has put a hash into the library's name."""
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name)
    return subprocess.check_output(["dpkg", "--search", f"*/{original}"], text=True).split(":")[0]


def add_licences(tree: Path) -> None:
    folder = next(tree.glob("*.dist-info")) / "licenses"
    for package in [*HEADER_PACKAGES, *map(package_of, tree.glob("pippin.libs/*"))]:
        notice = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / package).write_text(notice)
        for name in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", notice):
            shutil.copyfile(f"/usr/share/common-licenses/{name}", folder / name)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plain, repaired, unpacked = (Path(scratch, name) for name in ("plain", "repaired", "tree"))
        run_module("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", plain, ROOT)
        run_module("auditwheel", "repair", "--wheel-dir", repaired, *plain.iterdir())
        run_module("wheel", "unpack", "--dest", unpacked, *repaired.iterdir())
        (tree,) = unpacked.iterdir()
        add_licences(tree)
        shutil.rmtree(DESTINATION, ignore_errors=True)
        DESTINATION.mkdir(parents=True)
        run_module("wheel", "pack", "--dest-dir", DESTINATION, tree)
    run_module("auditwheel", "show", *DESTINATION.iterdir())


if __name__ == "__main__":
    main()
