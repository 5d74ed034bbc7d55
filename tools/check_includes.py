"""Checks that each folder under src/ includes only the folders that its CMakeLists.txt uses."""

import re
import sys
from pathlib import Path, PurePosixPath

SOURCE = Path(__file__).resolve().parent.parent / "src"


def declared_uses(folder: str) -> list[str]:
    text = (SOURCE / folder / "CMakeLists.txt").read_text()
    match = re.search(r"pippin_folder\([^)]*?USES(.*?)(LIBRARIES|\))", text, re.DOTALL)
    return match[1].split() if match else []


def reachable(folder: str) -> set[str]:
    return {folder}.union(*(reachable(used) for used in declared_uses(folder)))


def design_faults(folder: str, allowed: set[str]) -> list[str]:
    """A format knows no other format and no kernel, and never both reads and writes."""
    parts = folder.split("/")
    if parts[0] != "formats":
        return []
    family = ("base", "wire", "ir", "ops", f"formats/{parts[1]}")
    faults = [f"{folder} may not use {other}" for other in allowed if not other.startswith(family)]
    if {"read", "write"} <= {part for other in allowed for part in other.split("/")}:
        faults.append(f"{folder} uses both a reader and a writer")
    return faults


def include_faults(path: Path, allowed: set[str]) -> list[str]:
    headers = re.findall(r'^#(?:include|import) "(.+)"', path.read_text(), re.MULTILINE)
    return [
        f"src/{path.relative_to(SOURCE)} may not include {header}"
        for header in headers
        if str(PurePosixPath(header).parent) not in allowed | {"pippin"}
    ]


def main() -> int:
    folders = sorted(str(p.parent.relative_to(SOURCE)) for p in SOURCE.rglob("CMakeLists.txt"))
    faults = []
    for folder in folders:
        allowed = reachable(folder)
        faults += design_faults(folder, allowed)
        for path in sorted((SOURCE / folder).iterdir()):
            if path.suffix in (".h", ".cc", ".mm"):
                faults += include_faults(path, allowed)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
