"""A folder's model generates the tokens that it does in transformers."""

import numpy as np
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


def test_encoder_of_pictures(tmp_path, out):
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    sizes |= {"num_hidden_layers": 1, "initializer_range": 0.5}
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        transformers.ViTConfig(image_size=16, patch_size=8, **sizes),
        transformers.BertConfig(vocab_size=WORDS, **sizes),
    )
    module, folder = transformers.VisionEncoderDecoderModel(config).eval(), tmp_path / "source"
    module.generation_config = transformers.GenerationConfig(decoder_start_token_id=2)
    processor = transformers.ViTImageProcessor(size=16)
    for part in (module, processor):
        part.save_pretrained(folder)
    tiny_decoders.save_tokenizer(folder, [f"w{number}" for number in range(WORDS)])
    pippin.convert(folder, out, precision="fp32", verify=True)

    picture = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    want = module.generate(**processor(picture, return_tensors="pt"), max_new_tokens=COUNT)
    seen = {"pixel_values": picture.transpose(2, 0, 1)[None]}
    assert (
        pippin.generate(pippin.load(out), [2], COUNT, encoder_inputs=seen) == want[0, 1:].tolist()
    )
