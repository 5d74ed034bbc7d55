"""What an export hands to a command."""

import re
from dataclasses import dataclass, field
from typing import Any

from pippin._torch.engine import Engine

MODEL_FILE = "model.onnx"


@dataclass
class Export:
    path: str
    """An ONNX file, or a folder of them."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """Keywords that the source implies. Those that the user gives come first."""
    notices: dict[str, str] = field(default_factory=dict)
    """By code."""
    lines: dict[str, str] = field(default_factory=dict)
    """The file and line of each node. They are kept here, so that no model holds them."""
    engine: Engine | None = None

    def with_lines(self, text: str) -> str:
        """`text`, and after it the line of each node that it quotes."""
        quoted = dict.fromkeys(re.findall(r"'([^'\s]+)'", text))
        locations = [f"'{name}' is at {self.lines[name]}" for name in quoted if name in self.lines]
        return "\n".join([text.rstrip("\n"), *locations]) if locations else text
