"""docs/options.md is made from the table of options. UPDATE_DOCS=1 writes it anew."""

import itertools
import os

from cli import ROOT
from pippin import _core

COMMANDS = ("convert", "inspect", "verify", "run")
HEAD = """# Options

Every flag that shapes a conversion, a check or a run. In [Python](python.md) each is a keyword,
with `_` for `-`, and five are plural: `shapes`, `dims`, `outputs`, `images` and `roles`.
One for another kind of output is an error, or where it is harmless a notice.
[commands.md](commands.md) has the few flags that only the command line knows.
"""


def row_of(option):
    _, name, form, commands, outputs, text = option
    takers = ", ".join(command for bit, command in enumerate(COMMANDS) if commands >> bit & 1)
    flag = f"--{name} {form}".strip()
    return f"| `{flag}` | {text} | {takers} | {outputs or 'any'} |\n"


def test_page_is_current():
    page = HEAD
    for title, options in itertools.groupby(_core.options(), lambda option: option[0]):
        page += f"\n## {title}\n\n| Flag | Meaning | Commands | Outputs |\n|---|---|---|---|\n"
        page += "".join(map(row_of, options))
    if os.environ.get("UPDATE_DOCS"):
        (ROOT / "docs/options.md").write_text(page)
    assert (ROOT / "docs/options.md").read_text() == page
