"""Files that an earlier release wrote still open."""

import json
import re

import pippin
import tiny_decoders as tiny
from cli import ROOT

# What 0.1.0 stored for a decoder with `--state 24 --chunk 1,4`, in place of a manifest.
FIRST_RECORDS = {
    "com.pippin.version": "0.1.0",
    "com.pippin.capacity": "24",
    "com.pippin.chunk_axis": "1",
    "com.pippin.function.chunk_1": "",
    "com.pippin.function.chunk_4": "",
}


def test_a_decoder_with_the_first_releases_records(tmp_path):
    source, output = tiny.save(tmp_path / "model.onnx", tiny.spelled()), tmp_path / "Old.aimodel"
    pippin.convert(source, output, state=24, chunk=[1, 4], precision="fp32")
    metadata = json.loads((output / "metadata.json").read_text())
    del metadata["creatorDefinedMetadata"]["com.pippin.manifest"]
    metadata["creatorDefinedMetadata"] |= FIRST_RECORDS
    (output / "metadata.json").write_text(json.dumps(metadata))

    prompt = [1, 2, 3, 4, 5]
    assert pippin.generate(pippin.load(output), prompt, 5) == tiny.greedy(source, prompt, 5)


def test_no_retired_key_has_a_new_meaning():
    def keys_in(path):
        return re.findall(r'"(com\.pippin\.[\w.]+)"', path.read_text())

    migration = ROOT / "src/manifest/migration.cc"
    retired = keys_in(migration)
    assert "com.pippin.capacity" in retired
    patterns = "src/**/*.cc", "src/**/*.h", "python/**/*.py", "swift/*.swift"
    others = {path for pattern in patterns for path in ROOT.glob(pattern)} - {migration}
    prefixes = tuple(key for key in retired if key.endswith("."))
    in_use = {key for path in others for key in keys_in(path)}
    assert [key for key in in_use if key in retired or key.startswith(prefixes)] == []
