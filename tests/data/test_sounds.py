"""Sound files in and out, against Python's own reader and tones that are known exactly."""

import wave

import numpy as np
import pytest

import pippin as library
from cli import Refused, pippin
from small_onnx import save_model


def tone(hertz, rate, seconds=1.0):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def write_wav(path, rate, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(32768 * np.stack(channels, 1)).astype("<i2").tobytes())
    return path


def negation(folder, shape="1,16000"):
    return save_model(
        folder / "m.onnx", f"(float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}"
    )


def heard(folder, model, sound, *flags):
    pippin("run", model, sound, "-o", folder / "y.npz", *flags)
    return -np.load(folder / "y.npz")["y"]


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_any_rate_and_channels(tmp_path, rate):
    sound = write_wav(tmp_path / "a.wav", rate, tone(440, rate), tone(3000, rate))
    got = heard(tmp_path, negation(tmp_path), sound, "--role", "x=sound:16000")
    want = (tone(440, 16000) + tone(3000, 16000)) / 2
    np.testing.assert_allclose(got[0, 200:-200], want[200:-200], atol=2e-4)


def test_a_rate_far_too_low_is_refused(tmp_path):
    sound = write_wav(tmp_path / "a.wav", 1, tone(440, 16000))
    with pytest.raises(Refused, match="1 Hz are less than a hundredth"):
        heard(tmp_path, negation(tmp_path), sound, "--role", "x=sound:16000")


def test_tones_above_the_band_do_not_fold_back(tmp_path):
    sound = write_wav(tmp_path / "a.wav", 48000, tone(9000, 48000))
    got = heard(tmp_path, negation(tmp_path), sound, "--role", "x=sound:16000")
    assert np.abs(got[0, 200:-200]).max() < 2e-4


def test_scale_and_interleaved_channels(tmp_path):
    left, right = tone(440, 16000), tone(200, 16000)
    sound = write_wav(tmp_path / "a.wav", 16000, left, right)
    got = heard(tmp_path, negation(tmp_path, "16000,2"), sound, "--range", "x=-32768..32767")
    np.testing.assert_allclose(got, 32768 * np.stack([left, right], 1), atol=0.51)


def test_long_recording_is_cut_and_joined_again(tmp_path):
    signal = tone(440, 16000, 2.5)
    sound = write_wav(tmp_path / "a.wav", 16000, signal)
    model = tmp_path / "m.mlpackage"
    flags = "--role", "x=sound:16000", "--inputs", sound, "--verify", "--precision", "fp32"
    pippin("convert", negation(tmp_path), "-o", model, *flags)
    assert heard(tmp_path, model, sound).shape == (3, 1, 16000)
    pippin("run", model, sound, "-o", tmp_path / "out.wav")
    with wave.open(str(tmp_path / "out.wav")) as file:
        assert (file.getframerate(), file.getnchannels()) == (16000, 1)
        saved = np.frombuffer(file.readframes(10**6), "<i2") / 32768
    np.testing.assert_allclose(saved, -signal, atol=1e-4)


def test_each_recording_is_a_stream_of_its_own(tmp_path):
    model = save_model(
        tmp_path / "m.onnx",
        """(float[1,4000] x, float[1,1] before) => (float[1,1] y, float[1,1] after) {
            mean = ReduceMean(x)
            after = Add(before, mean)
            y = Identity(after) }""",
    )
    sound = write_wav(tmp_path / "a.wav", 16000, np.full(12000, 0.25))
    pippin("run", model, sound, sound, "--carry", "before=after", "-o", tmp_path / "y.npz")
    np.testing.assert_allclose(np.load(tmp_path / "y.npz")["y"].squeeze(), [[0.25, 0.5, 0.75]] * 2)


def test_unknown_rate_is_told(tmp_path):
    sound = write_wav(tmp_path / "a.wav", 16000, tone(440, 16000))
    assert "--role x=sound:16000" in pippin("run", negation(tmp_path), sound).stderr
    assert "file's 16000 Hz" in library.load(negation(tmp_path)).run(sound).notices[0]


@pytest.mark.parametrize("shape", ["n,16000", "n,t", "n,1,t", "t"])
def test_free_sizes(tmp_path, shape):
    sound = write_wav(tmp_path / "a.wav", 16000, tone(440, 16000))
    assert heard(tmp_path, negation(tmp_path, shape), sound).shape[-1] == 16000


def test_bad_sounds(tmp_path):
    (tmp_path / "bad.wav").write_text("no sound")
    with pytest.raises(Refused, match="bad.wav: the sound cannot be read"):
        pippin("run", negation(tmp_path), tmp_path / "bad.wav")
    with pytest.raises(Refused, match="holds no sound"):
        pippin("run", negation(tmp_path), write_wav(tmp_path / "none.wav", 8000, np.zeros(0)))
    with pytest.raises(Refused, match="a waveform has one long axis"):
        pippin(
            "run", negation(tmp_path, "1,80,300"), write_wav(tmp_path / "a.wav", 8000, tone(1, 99))
        )
