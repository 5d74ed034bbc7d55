"""Pippin as a back end of transformers' exporters."""

import copy

import torch
import transformers
from transformers.exporters import AutoHfExporter
from transformers.exporters.base import ExportedModel

from pippin.exporter import PippinConfig, PippinExporter

SIZES = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 4, "initializer_range": 0.1}


def test_export_is_saved_and_run(tmp_path):
    model = transformers.BertForMaskedLM(transformers.BertConfig(**SIZES)).eval()
    sample, tokens = torch.randint(99, (2, 1, 8))
    config = PippinConfig(options={"precision": "fp32", "verify": True})
    exported = AutoHfExporter.from_config(config).export(model, {"input_ids": sample}, config)
    exported.save_pretrained(tmp_path / "saved")
    assert (tmp_path / "saved/model.mlpackage/Manifest.json").is_file()
    for each in (exported, ExportedModel.from_pretrained(tmp_path / "saved")):
        torch.testing.assert_close(each(input_ids=tokens).logits, model(tokens).logits)


def test_stages_of_generation():
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES)).eval()
    sample, tokens = torch.randint(3, 99, (2, 1, 6))
    config = PippinConfig(options={"precision": "fp32"})
    stages = PippinExporter().export_for_generation(model, {"input_ids": sample[:, :5]}, config)
    first = {"input_ids": tokens[:, :5], "position_ids": torch.arange(5)[None]}
    prefilled = stages.runners["prefill"](**first, attention_mask=torch.ones(1, 5).long())
    caches = {key: copy.deepcopy(x) for key, x in prefilled.items() if key != "logits"}
    second = {"input_ids": tokens[:, 5:], "position_ids": torch.tensor([[5]])}
    decoded = stages.runners["decode"](**second, **caches, attention_mask=torch.ones(1, 6).long())
    torch.testing.assert_close(
        torch.cat([prefilled.logits, decoded.logits], 1), model(tokens).logits
    )
