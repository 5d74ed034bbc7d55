"""Folders as transformers saves them, with small random models."""

import json
import os
import string
import subprocess
import sys
import wave

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

import pippin
from cli import ROOT

LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
LAYERS |= {"num_attention_heads": 4, "initializer_range": 0.1}


def command(*words, cwd):
    environment = os.environ | {"PIPPIN_PYTHON": sys.executable}
    words = [ROOT / "build/pippin", *words]
    return subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)


def assert_close(got, want):
    want = want.detach().numpy()
    np.testing.assert_allclose(got, want, atol=0.03 * np.abs(want).max())


@pytest.fixture
def bert(tmp_path):
    model = transformers.BertModel(transformers.BertConfig(vocab_size=99, **LAYERS)).eval()
    model.save_pretrained(tmp_path / "bert")
    return model


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("mistral", {"sliding_window": 4}), ("lfm2", {"layer_types": ["conv", "full_attention"]})],
)
def test_decoder(kind, settings, tmp_path, out):
    sizes = {"vocab_size": 99, "num_key_value_heads": 2} | LAYERS
    config = transformers.AutoConfig.for_model(kind, **sizes, **settings)
    module = transformers.AutoModelForCausalLM.from_config(config).eval()
    module.save_pretrained(tmp_path / "source")
    done = pippin.convert(tmp_path / "source", out, state=32, chunk=[1, 8], verify=True)
    assert done.verification.json["reference"] == "PyTorch"
    model, tokens = pippin.load(out), torch.randint(99, (1, 12))
    want = module(tokens).logits
    for start, end in ((0, 11), (11, 12)):
        got = model.predict({"input_ids": tokens[:, start:end], "past_length": [start]})
        assert_close(got["logits"], want[:, start:end])


def test_encoder_with_its_decoder(tmp_path, out):
    config = transformers.T5Config(
        vocab_size=99, d_model=32, d_kv=8, d_ff=64, num_layers=2, decoder_start_token_id=0
    )
    module = transformers.T5ForConditionalGeneration(config).eval()
    module.save_pretrained(tmp_path / "source")
    sizes = {"state": 16, "chunk": 1, "dims": {"encoder_sequence_length": 6}}
    pippin.convert(tmp_path / "source", out, verify=True, **sizes)
    text, tokens, mask = torch.randint(99, (1, 6)), torch.randint(99, (1, 3)), np.ones((1, 6), int)
    want = module(input_ids=text, decoder_input_ids=tokens).logits
    model = pippin.load(out)
    model.predict({"input_ids": text, "attention_mask": mask}, signature="encoder")
    for i in range(3):
        step = {"input_ids": tokens[:, [i]], "past_length": [i], "encoder_attention_mask": mask}
        assert_close(model.predict(step, signature="decoder")["logits"], want[:, [i]])


def test_text_to_text_needs_no_flag(tmp_path, out):
    config = transformers.T5Config(
        vocab_size=26, d_model=32, d_kv=8, d_ff=64, num_layers=1, decoder_start_token_id=0
    )
    module = transformers.T5ForConditionalGeneration(config).eval()
    module.save_pretrained(tmp_path / "source")
    words = {letter: place for place, letter in enumerate(string.ascii_lowercase)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="z"))
    tokenizer.save(str(tmp_path / "source/tokenizer.json"))
    pippin.convert(tmp_path / "source", out)
    text = torch.tensor([[5, 9, 3, 1]])
    want = module.generate(text, max_new_tokens=4)[0, 1:].tolist()
    assert pippin.generate(pippin.load(out), [0], 4, encoder_inputs={"input_ids": text}) == want


def test_command_exports_once(bert, tmp_path):
    for flags in ([], ["--precision", "fp32", "--task", "none"]):
        words = ["convert", "bert", "--dim", "sequence_length=8", "--verify", *flags]
        done = command(*words, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert "agrees with PyTorch" in done.stderr
        assert "Agrees with PyTorch" in done.stdout
    assert len(list((tmp_path / "cache/exports").iterdir())) == 1
    tokens = torch.randint(99, (1, 8))
    inputs = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens % 2}
    got = pippin.load(tmp_path / "bert.mlpackage").predict(inputs)
    assert_close(got["last_hidden_state"], bert(**inputs).last_hidden_state)


def test_vocabulary_alone_serves_as_a_tokenizer(bert, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    (tmp_path / "bert/vocab.txt").write_text("\n".join(words))
    (tmp_path / "text.txt").write_text("b A c")
    flags = ["--task", "embed", "--output", "last_hidden_state", "--post", "mean_pool", "--verify"]
    assert "Agrees with PyTorch" in command("convert", "bert", *flags, cwd=tmp_path).stdout
    done = command("run", "bert.mlpackage", "text.txt", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    mean = bert(torch.tensor([[2, 6, 5, 7, 3]])).last_hidden_state.mean(1)[0].detach().numpy()
    got = np.ravel(json.loads(done.stdout)["results"][0]["embedding"])
    assert got @ mean > 0.999 * np.linalg.norm(got) * np.linalg.norm(mean)


def test_command_takes_a_program(tmp_path):
    module, x = torch.nn.Linear(4, 8), torch.randn(3, 4)
    torch.export.save(torch.export.export(module, (x,)), tmp_path / "m.pt2")
    refused = command("convert", "m.pt2", cwd=tmp_path)
    assert refused.returncode == 2 and "--trust-code" in refused.stderr
    assert command("convert", "m.pt2", "--trust-code", "--verify", cwd=tmp_path).returncode == 0
    assert_close(pippin.load(tmp_path / "m.mlpackage").predict({"input": x})["output"], module(x))


def test_missing_weights_are_not_made_up(bert, tmp_path, out):
    file = tmp_path / "bert/model.safetensors"
    save_file({k: x.clone() for k, x in load_file(file).items() if "layer.1" not in k}, file)
    with pytest.raises(pippin.BadInputError, match="the weights lack"):
        pippin.convert(tmp_path / "bert", out)


def test_weights_that_no_result_needs_may_be_missing(bert, tmp_path, out):
    file = tmp_path / "bert/model.safetensors"
    save_file({k: x.clone() for k, x in load_file(file).items() if "pooler" not in k}, file)
    done = pippin.convert(tmp_path / "bert", out, dims={"sequence_length": 8}, verify=True)
    assert [port["name"] for port in done.json["outputs"]] == ["last_hidden_state"]


def test_sentence_model_is_loaded_without_the_head_that_it_names(bert, tmp_path, out):
    folder = tmp_path / "bert"
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"architectures": ["BertForMaskedLM"]}))
    pooling = {"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}
    (folder / "modules.json").write_text(json.dumps([pooling]))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    pippin.convert(folder, out)
    tokens = torch.randint(99, (1, 8))
    inputs = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    want = bert(**inputs).last_hidden_state.mean(1)
    assert_close(pippin.load(out).predict(inputs)["embedding"], want)


@pytest.mark.parametrize(
    ("settings", "outputs"),
    [({}, ["probabilities", "classLabel"]), ({"problem_type": "regression"}, ["logits"])],
)
def test_head_that_names_no_labels(settings, outputs, tmp_path, out):
    config = transformers.BertConfig(vocab_size=99, **LAYERS, **settings)
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path / "source")
    done = pippin.convert(tmp_path / "source", out)
    assert [port["name"] for port in done.json["outputs"]] == outputs


def test_spectrogram_has_the_size_of_its_extractor(tmp_path, out):
    sizes = {"max_length": 64, "num_mel_bins": 32}
    module = transformers.ASTForAudioClassification(transformers.ASTConfig(**sizes, **LAYERS))
    module.eval().save_pretrained(tmp_path / "source")
    transformers.ASTFeatureExtractor(**sizes).save_pretrained(tmp_path / "source")
    pippin.convert(tmp_path / "source", out, task="none")
    x = torch.randn(1, 64, 32)
    assert_close(pippin.load(out).predict({"input_values": x})["logits"], module(x).logits)


def save_speech_model(kind, folder, **settings):
    """It is saved without the vector that only training reads, as many on the Hub are."""
    convolutions = {"conv_dim": [16, 16], "conv_kernel": [40, 8], "conv_stride": [20, 8]}
    convolutions |= {"conv_bias": True, "feat_extract_norm": "layer"}
    module = kind(kind.config_class(**convolutions, **LAYERS, **settings)).eval()
    weights = {k: x for k, x in module.state_dict().items() if "masked_spec" not in k}
    module.save_pretrained(folder, state_dict=weights)
    extractor = transformers.Wav2Vec2FeatureExtractor()
    extractor.save_pretrained(folder)

    samples = np.int16(np.sin(np.arange(20000) ** 2 / 9000) * 900 + 300)
    with wave.open(str(folder / "talk.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    inputs = extractor(samples / 32768, sampling_rate=16000, return_tensors="pt")
    return module(**inputs).logits[0].detach()


def test_ctc_model_transcribes(tmp_path, out):
    folder = tmp_path / "source"
    logits = save_speech_model(transformers.Wav2Vec2ForCTC, folder, vocab_size=5, pad_token_id=4)
    (folder / "vocab.json").write_text(json.dumps({"a": 0, "|": 1, "b": 2, "c": 3, "<pad>": 4}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json")
    pippin.convert(folder, out, precision="fp32", verify=True)
    done = command("run", out, folder / "talk.wav", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["results"][0]["text"] == tokenizer.decode(logits.argmax(-1))


@pytest.mark.parametrize("family", ["Hubert", "WavLM"])
def test_sound_classifier_hears_what_its_extractor_gives(family, tmp_path, out):
    kind = getattr(transformers, f"{family}ForSequenceClassification")
    logits = save_speech_model(kind, tmp_path / "source", num_labels=3)
    pippin.convert(tmp_path / "source", out, precision="fp32", verify=True)
    labels = pippin.load(out).run(tmp_path / "source/talk.wav").labels
    want = logits.softmax(-1).sort(descending=True).values
    np.testing.assert_allclose([found.score for found in labels], want, atol=1e-4)


def test_pickle_needs_trust(bert, tmp_path, out):
    (tmp_path / "bert/model.safetensors").unlink()
    torch.save(bert.state_dict(), tmp_path / "bert/pytorch_model.bin")
    with pytest.raises(pippin.BadInputError, match="pickle.*--trust-code"):
        pippin.convert(tmp_path / "bert", out)


def test_own_code_is_not_run(bert, tmp_path, out):
    config = tmp_path / "bert/config.json"
    own = {"architectures": ["Own"], "model_type": "own", "auto_map": {"AutoModel": "own.Own"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own))
    (tmp_path / "bert/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(pippin.UnsupportedError, match="code of its own"):
        pippin.convert(tmp_path / "bert", out)
    assert not (tmp_path / "ran").exists()
