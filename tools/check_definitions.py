"""Checks that no two files define a type of one name. The linker would mix their members up."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEFINITION = re.compile(r"(?:class|struct|enum class) ([\w:]+) [^;]*\{")


def types_defined(path: Path) -> Iterator[str]:
    """The qualified names of those that other files can see. It relies on clang-format's layout."""
    namespaces: list[str] = []
    for line in path.read_text().splitlines():
        if opening := re.fullmatch(r"namespace ([\w:]*) ?\{", line):
            namespaces.append(opening[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif all(namespaces) and (definition := DEFINITION.match(line)):
            yield "::".join([*namespaces, definition[1]])


def main() -> int:
    files = defaultdict(list)
    for path in sorted((ROOT / "src").rglob("*")):
        if path.suffix in (".h", ".cc"):
            for name in set(types_defined(path)):
                files[name].append(str(path.relative_to(ROOT)))
    repeated = {name: paths for name, paths in files.items() if len(paths) > 1}
    for name, paths in repeated.items():
        print(f"{name} is defined in {' and in '.join(paths)}", file=sys.stderr)
    return 1 if repeated else 0


if __name__ == "__main__":
    sys.exit(main())
