"""What the commands tell, as objects. `json` has every field that `--json` prints."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, cast

Status = Literal["agrees", "differs", "inconclusive"]


@dataclass(frozen=True)
class TensorType:
    dtype: str
    """Such as "f32", "i64", "bool" or "string"."""
    shape: tuple[int | str | None, ...] | None
    """A free size is its name, or None. The whole is None if even the rank is unknown."""


@dataclass(frozen=True)
class SequenceType:
    element: Type


@dataclass(frozen=True)
class OptionalType:
    element: Type


@dataclass(frozen=True)
class MapType:
    key: str
    element: Type


@dataclass(frozen=True)
class UnknownType:
    pass


Type = TensorType | SequenceType | OptionalType | MapType | UnknownType


def _type(json: dict[str, Any]) -> Type:
    match json["kind"]:
        case "tensor":
            return TensorType(
                json["dtype"], None if json["shape"] is None else tuple(json["shape"])
            )
        case "sequence":
            return SequenceType(_type(json["element"]))
        case "optional":
            return OptionalType(_type(json["element"]))
        case "map":
            return MapType(json["key"], _type(json["element"]))
    return UnknownType()


@dataclass(frozen=True)
class Port:
    name: str
    type: Type
    source_name: str
    meaning: str = "tensor"
    """What it holds, such as "image", "tokens" or "scores"."""


def _ports(json: list[dict[str, Any]]) -> list[Port]:
    ports = (port for port in json if "state" not in port)
    return [Port(p["name"], _type(p["type"]), p["source_name"], p["meaning"]) for p in ports]


@dataclass(frozen=True)
class _Result:
    json: dict[str, Any] = field(repr=False)
    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def notices(self) -> list[str]:
        return list(self.json["notices"])


class _WithPorts(_Result):
    @cached_property
    def inputs(self) -> list[Port]:
        return _ports(self.json["inputs"])

    @cached_property
    def outputs(self) -> list[Port]:
        return _ports(self.json["outputs"])


class _WithStatus(_Result):
    @property
    def status(self) -> Status:
        return cast(Status, self.json["status"])


class Verification(_WithStatus):
    @property
    def passed(self) -> bool:
        return bool(self.json["passed"])

    @property
    def snr(self) -> dict[str, float]:
        """Each output's worst signal-to-noise ratio, in dB."""
        worst: dict[str, float] = {}
        for output in (o for trial in self.json["trials"] for o in trial["outputs"]):
            unbounded = float("inf" if output["max_error"] == 0 else "-inf")
            snr = unbounded if output["snr_db"] is None else output["snr_db"]
            worst[output["name"]] = min(snr, worst.get(output["name"], snr))
        return worst


class Conversion(_WithPorts, _WithStatus):
    @property
    def path(self) -> str:
        return str(self.json["output"])

    @property
    def target(self) -> str | None:
        return self.json["target"] and str(self.json["target"])

    @property
    def verification(self) -> Verification | None:
        found = self.json["verification"]
        return Verification(found, self.text) if found else None


class Inspection(_WithPorts):
    @property
    def ops(self) -> dict[str, int]:
        return dict(self.json["ops"])

    @property
    def values(self) -> dict[str, Type]:
        """The type of every value, if `values=True` was given."""
        return {value["name"]: _type(value["type"]) for value in self.json.get("values", ())}

    @property
    def obstacles(self) -> list[tuple[str, str]]:
        """Each node that stops a conversion, with the reason."""
        return [(entry["node"], entry["reason"]) for entry in self.json["obstacles"]]
