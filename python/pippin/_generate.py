"""Generation from a decoder that was converted with state, on token ids or on text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from pippin import _core
from pippin._arrays import to_arrays
from pippin._exit import gate
from pippin._model import Model
from pippin._tokenizer import Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Unpack

Ending = Literal["stop_token", "max_tokens", "capacity"]


class Sampling(TypedDict, total=False):
    """With none of the first three, the likeliest token is taken."""

    temperature: float
    top_k: int
    top_p: float
    seed: int


class Conversation:
    """Generates token ids on a state of its own, so any number may share a model.

    Each prompt is the whole text so far, of which only what is new is computed. An encoder-decoder
    first runs on `encoder_inputs`, and its prompt is what starts the decoder.
    """

    def __init__(self, model: Model, *, encoder_inputs: Mapping[str, Any] | None = None) -> None:
        with gate.native_call():
            self._core = _core.Conversation(model._runner, to_arrays(encoder_inputs or {}))

    @property
    def ending(self) -> Ending | None:
        """Why the last text ended, once it has."""
        ending = self._core.ending()
        return None if ending == "none" else cast(Ending, ending)

    def stream(
        self,
        prompt: Sequence[int],
        max_tokens: int | None = None,
        *,
        stop: Collection[int] | None = None,
        **sampling: "Unpack[Sampling]",
    ) -> Iterator[int]:
        """The tokens as they are made, up to and with one in `stop`: by default the model's own."""
        stop_tokens = None if stop is None else [*map(int, stop)]
        self._core.start([*map(int, prompt)], max_tokens, stop_tokens, _core.Sampling(**sampling))
        return iter(self._next, None)

    def _next(self) -> int | None:
        with gate.native_call():
            return self._core.next()


def generate(
    model: Model,
    prompt: Sequence[int],
    max_tokens: int | None = None,
    *,
    stop: Collection[int] | None = None,
    encoder_inputs: Mapping[str, Any] | None = None,
    **sampling: "Unpack[Sampling]",
) -> list[int]:
    """All the tokens that a new `Conversation` streams."""
    conversation = Conversation(model, encoder_inputs=encoder_inputs)
    return list(conversation.stream(prompt, max_tokens, stop=stop, **sampling))


class Chat:
    """A conversation in text, with a model that carries its tokenizer."""

    def __init__(self, model: Model, *, system: str | None = None) -> None:
        self._conversation = Conversation(model)
        self._tokenizer = Tokenizer(_core.tokenizer_folder(model._source))
        self.messages: list[dict[str, str]] = []
        if system is not None:
            self.messages.append({"role": "system", "content": system})

    @property
    def ending(self) -> Ending | None:
        """Why the last answer ended, once it has."""
        return self._conversation.ending

    def stream(
        self, text: str, max_tokens: int | None = None, **sampling: "Unpack[Sampling]"
    ) -> Iterator[str]:
        """The answer, piece by piece. `messages` has as much of it as has been taken."""
        question = {"role": "user", "content": text}
        prompt = self._tokenizer.encode_chat([*self.messages, question])
        tokens = self._conversation.stream(prompt, max_tokens, **sampling)
        answer = {"role": "assistant", "content": ""}
        self.messages += [question, answer]
        return self._pieces(tokens, answer)

    def send(self, text: str, max_tokens: int | None = None, **sampling: "Unpack[Sampling]") -> str:
        """The whole answer."""
        return "".join(self.stream(text, max_tokens, **sampling))

    def _pieces(self, tokens: Iterator[int], answer: dict[str, str]) -> Iterator[str]:
        for text in self._texts_so_far(tokens):
            if piece := text[len(answer["content"]) :]:
                answer["content"] = text
                yield piece

    def _texts_so_far(self, tokens: Iterator[int]) -> Iterator[str]:
        said = []
        for token in tokens:
            if self.ending != "stop_token":
                said.append(token)
                yield self._tokenizer.decode(said, is_whole=False)
        yield self._tokenizer.decode(said)
