"""Checks that each folder under src/ includes only the rooms that its CMakeLists.txt uses."""

import re
import sys
from pathlib import Path, PurePosixPath

SOURCE = Path(__file__).resolve().parent.parent / "src"


def declared_uses(room: str) -> list[str]:
    text = (SOURCE / room / "CMakeLists.txt").read_text()
    match = re.search(r"pippin_room\([^)]*?USES(.*?)(LIBRARIES|\))", text, re.DOTALL)
    return match[1].split() if match else []


def reachable(room: str) -> set[str]:
    return {room}.union(*(reachable(used) for used in declared_uses(room)))


def design_faults(room: str, allowed: set[str]) -> list[str]:
    """A format knows no other format and no kernel, and never both reads and writes."""
    parts = room.split("/")
    if parts[0] != "formats":
        return []
    family = ("base", "wire", "ir", "ops", f"formats/{parts[1]}")
    faults = [f"{room} may not use {other}" for other in allowed if not other.startswith(family)]
    if {"read", "write"} <= {part for other in allowed for part in other.split("/")}:
        faults.append(f"{room} uses both a reader and a writer")
    return faults


def include_faults(path: Path, allowed: set[str]) -> list[str]:
    headers = re.findall(r'^#(?:include|import) "(.+)"', path.read_text(), re.MULTILINE)
    return [
        f"src/{path.relative_to(SOURCE)} may not include {header}"
        for header in headers
        if str(PurePosixPath(header).parent) not in allowed | {"pippin"}
    ]


def main() -> int:
    rooms = sorted(str(p.parent.relative_to(SOURCE)) for p in SOURCE.rglob("CMakeLists.txt"))
    faults = []
    for room in rooms:
        allowed = reachable(room)
        faults += design_faults(room, allowed)
        for path in sorted((SOURCE / room).iterdir()):
            if path.suffix in (".h", ".cc", ".mm"):
                faults += include_faults(path, allowed)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
