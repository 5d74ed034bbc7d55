"""Between text and tokens, by Hugging Face's `tokenizers` and the model's chat template."""

import datetime
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from pippin._core import BadInputError, UnsupportedError

Message = Mapping[str, str]


def _refuse(reason: str) -> NoReturn:
    raise BadInputError(reason)


def _read_settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise BadInputError(f"{path} is not JSON: {error}") from None
    return settings if isinstance(settings, dict) else {}


def _read_template(folder: Path, settings: Mapping[str, Any]) -> str | None:
    if (file := folder / "chat_template.jinja").is_file():
        return file.read_text(encoding="utf-8", errors="replace")
    template = settings.get("chat_template")
    if isinstance(template, list):
        by_name = {entry.get("name"): entry.get("template") for entry in template}
        template = by_name.get("default")
    return template if isinstance(template, str) else None


def _special_tokens(settings: Mapping[str, Any]) -> dict[str, str]:
    """A template takes them by names such as `bos_token`."""
    named = {key: value for key, value in settings.items() if key.endswith("_token")}
    texts = {k: v.get("content") if isinstance(v, dict) else v for k, v in named.items()}
    return {key: text for key, text in texts.items() if isinstance(text, str)}


class Tokenizer:
    """From a folder with a tokenizer.json."""

    def __init__(self, folder: str) -> None:
        try:
            import jinja2.sandbox
            import tokenizers
        except ImportError as error:
            raise UnsupportedError(
                f"text needs the package {error.name}, which the extra `text` installs"
            ) from None
        path = Path(folder, "tokenizer.json")
        try:
            whole = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
            loaded = tokenizers.Tokenizer.from_str(json.dumps(whole))
            # From version 1 of the library on, it must be compiled.
            self._tokenizer: Any = loaded.compile() if hasattr(loaded, "compile") else loaded
        except Exception as error:  # Before that version it raises nothing narrower.
            raise BadInputError(f"{path} is not a tokenizer: {error}") from None
        settings = _read_settings(path.with_name("special_tokens_map.json"))
        settings |= _read_settings(path.with_name("tokenizer_config.json"))
        self._special = _special_tokens(settings)
        self._template = _read_template(path.parent, settings)
        # A template is a program that came with the model.
        self._sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._sandbox.filters["tojson"] = lambda value, **options: json.dumps(
            value, **{"ensure_ascii": False, **options}
        )

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """Up to where the answer starts. Without a template, the texts follow each other."""
        if self._template is None:
            return self.encode("".join(message["content"] for message in messages))
        try:
            text = self._sandbox.from_string(self._template).render(
                self._special,
                messages=messages,
                add_generation_prompt=True,
                raise_exception=_refuse,
                strftime_now=datetime.datetime.now().strftime,
            )
        except Exception as error:  # A program can raise anything.
            raise BadInputError(f"the chat template fails: {error}") from None
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int], is_whole: bool = True) -> str:
        """Unless the text is whole, a last character that is still incomplete is left out."""
        text: str = self._tokenizer.decode(list(tokens))
        return text if is_whole else text.rstrip("\N{REPLACEMENT CHARACTER}")
