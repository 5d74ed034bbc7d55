"""A near miss gets a suggestion, and a shell gets its completions."""

import subprocess

import pytest

from cli import BAD_INPUT, ROOT, Refused, pippin

DEMO = ROOT / "examples/shapes.onnx"


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["convrt", DEMO], "did you mean 'convert'"),
        (["convert", DEMO, "--verfy"], "did you mean '--verify'"),
        (["inspect", DEMO, "--taget=ios17"], "did you mean '--target'"),
        (["convert", DEMO, "Shapes.mlpackage"], "did you mean '-o Shapes.mlpackage'"),
        (["convert", DEMO, "--output", "Shapes.mlpackage"], "-o names the file"),
        (["convert", DEMO, "--shape", "image=1,1,16,16"], "put x between"),
        (["run", DEMO, "rows.csv"], "a table is given as an .npz file"),
        (["convert", DEMO, "--nonsense"], "see `pippin convert --help`"),
    ],
)
def test_hints(words, hint):
    with pytest.raises(Refused, match=hint) as refusal:
        pippin(*words)
    assert refusal.value.status == BAD_INPUT


def test_help_leads_with_examples_and_the_common_flags():
    text = pippin("convert", "--help").stdout
    first_screen = text[: text.index("Shapes and parts")]
    assert first_screen.count("pippin convert") > 3
    assert all(f" {flag} " in first_screen for flag in ("-o", "--task", "--verify", "--inputs"))


@pytest.mark.parametrize(
    ("typed", "offered"), [("ver", "verify"), ("convert --prec", "--precision"), ("run --prec", "")]
)
def test_bash_completes(typed, offered):
    ask = f"COMP_WORDS=(pippin {typed}); COMP_CWORD={len(typed.split())}; _pippin; echo $COMPREPLY"
    script = pippin("--completions", "bash").stdout + ask
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered
