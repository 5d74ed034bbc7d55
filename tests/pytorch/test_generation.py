"""A folder's settings for generation give the tokens that they give in transformers."""

import pytest
import torch
import transformers

import pippin
import tiny_decoders
import token_rules

WORDS, COUNT = 30, 16


def save_model(kind, folder):
    torch.manual_seed(0)
    if kind == "bart":
        sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        sizes = {f"{side}_{key}": x for key, x in sides.items() for side in ("encoder", "decoder")}
        config = transformers.BartConfig(vocab_size=WORDS, d_model=16, init_std=0.5, **sizes)
        module = transformers.BartForConditionalGeneration(config)
    else:
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
        config = transformers.LlamaConfig(vocab_size=WORDS, num_hidden_layers=1, **sizes)
        module = transformers.LlamaForCausalLM(config)
    module.generation_config = transformers.GenerationConfig(decoder_start_token_id=2)
    module.eval().save_pretrained(folder)
    tiny_decoders.save_tokenizer(folder, [f"w{number}" for number in range(WORDS)])
    return module


@pytest.mark.parametrize("kind", ["bart", "llama"])
@pytest.mark.parametrize(
    "names",
    [
        ["repetition_penalty", "suppress_tokens", "min_new_tokens"],
        ["no_repeat_ngram_size", "min_length", "forced_bos_token_id", "begin_suppress_tokens"],
        ["bad_words_ids", "min_length", "min_new_tokens"],
    ],
)
def test_rules_give_the_tokens_of_transformers(kind, names, tmp_path, out):
    module, text = save_model(kind, tmp_path / "source"), torch.tensor([[5, 9, 3]])
    prompt, heard = ([2], {"input_ids": text}) if kind == "bart" else (text[0].tolist(), None)

    def generated():
        return module.generate(text, max_new_tokens=COUNT)[0, len(prompt) :].tolist()

    plain = generated()
    rules = token_rules.each_with_an_effect(plain)
    module.generation_config.update(eos_token_id=plain[2], **{name: rules[name] for name in names})
    module.generation_config.save_pretrained(tmp_path / "source")
    want = generated()
    assert want != plain[: len(want)]
    pippin.convert(tmp_path / "source", out, precision="fp32")
    assert pippin.generate(pippin.load(out), prompt, COUNT, encoder_inputs=heard) == want
