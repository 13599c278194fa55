"""`wmjax export`, against `Stream`, and the Python example that uses its file."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import wmjax
from experiments.exported import in_onnxruntime
from tests.models import TINY
from wmjax.cli.main import main
from wmjax.methods.live import LiveParams
from wmjax.metrics import output_snr
from wmjax.network.network import init

onnx = pytest.importorskip("onnx")
FILTER = Path(__file__).parents[2] / "examples" / "onnx_filter.py"


def streamed(stream, audio):
    return stream.process(np.pad(audio, (0, stream.delay)))[stream.delay :]


@pytest.mark.slow
def test_the_file_is_standard_onnx_with_the_documented_names(exported):
    model = onnx.load(exported)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert {each.key: each.value for each in model.metadata_props} == {
        "rate": "48000",
        "hop": "768",
        "delay": "768",
    }
    ends = {each.name: each.type.tensor_type for each in (*model.graph.input, *model.graph.output)}
    assert list(ends) == ["audio", "state", "enhanced", "new_state"]
    assert {each.elem_type for each in ends.values()} == {onnx.TensorProto.FLOAT}
    shapes = [[axis.dim_value for axis in each.shape.dim] for each in ends.values()]
    assert shapes == 2 * [[768], shapes[1][:1]]
    assert [path.name for path in exported.parent.iterdir()] == ["live.onnx"]


@pytest.mark.slow
def test_exporting_leaves_jax_as_it_was(exported):
    assert jnp.cumsum(np.ones((1, 2)), 1).tolist() == [[1, 2]]


@pytest.mark.slow
def test_it_follows_the_stream_through_silence_an_offset_and_steps_in_level(exported, recording):
    noisy = recording[0] / np.float32(2**15)
    parts = [0 * noisy[:9999], noisy, 0 * noisy[:9999], noisy / 100, noisy + np.float32(0.1)]
    audio = np.concatenate(parts)
    wanted = streamed(wmjax.Stream(48_000), audio)
    found, _ = in_onnxruntime(exported.read_bytes(), audio)
    assert output_snr(wanted, found) > 80
    quiet = slice(-2 * len(noisy) + 9999, -len(noisy) - 9999)
    assert output_snr(wanted[quiet], found[quiet]) > 80
    assert not found[:8000].any()


@pytest.mark.slow
def test_a_sample_that_is_not_finite_counts_as_zero(exported, recording):
    audio = recording[0][:20_000] / np.float32(2**15)
    audio[[5000, 9000, 9001]] = np.nan, np.inf, -1e30
    cleared = np.where(abs(audio) <= 1, audio, 0)
    found, wanted = (in_onnxruntime(exported.read_bytes(), each)[0] for each in (audio, cleared))
    np.testing.assert_array_equal(found, wanted)
    assert wanted[10_000:].any()


@pytest.mark.slow
@pytest.mark.parametrize("rate", [8000, 44_100])
def test_it_exports_ones_own_network_at_other_rates(rate, tmp_path, capfd):
    network = init(replace(TINY, blocks=1, hop=16, lookahead=0, tracking=8, holding=200))
    network = replace(network, last=network.last._replace(matrix=20 * network.last.matrix))
    params, path = tmp_path / "own.safetensors", tmp_path / "own.onnx"
    wmjax.save_params(params, LiveParams(network), "live")
    assert main(["export", str(path), f"--rate={rate}", f"--params={params}"]) == 0
    levels = np.repeat([0.1, 0.003], rate // 4)
    audio = np.random.default_rng(0).normal(0, levels).astype(np.float32)
    found, _ = in_onnxruntime(path.read_bytes(), audio)
    assert capfd.readouterr().err == "", "neither the converter nor the runtime warns"
    wanted = streamed(wmjax.Stream(rate, params=params), audio)
    assert output_snr(wanted[rate // 3 :], found[rate // 3 :]) > 80


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("new.onnx", "pass --rate"),
        ("new.wav --rate 16000", "new.wav: the name must end in .onnx"),
        ("old.onnx --rate 16000", "old.onnx: exists"),
        ("old.onnx --rate 100 --overwrite", "100 Hz"),
        ("new.onnx --rate 16000 --params old.onnx", "old.onnx"),
        ("new.onnx --rate 16000 --params absent", "absent"),
    ],
)
def test_a_fault_gets_one_line_and_writes_nothing(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("old.onnx").write_text("kept")
    assert main(["export", *words.split()]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_without_the_converter_it_names_the_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "wmjax.enhancer.export", raising=False)
    monkeypatch.setitem(sys.modules, "jax2onnx", None)
    assert main(["export", str(tmp_path / "live.onnx"), "--rate=16000"]) == 1
    assert "onnx extra" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("length", [0, 100, 768, None])
def test_the_python_example_gives_the_streams_output_without_jax(length, exported, recording):
    pcm = recording[0][:length]
    command = [sys.executable, "-X", "importtime", FILTER, exported]
    done = subprocess.run(command, input=pcm.tobytes(), capture_output=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr.decode()))
    assert imported & {"onnxruntime", "jax", "wmjax"} == {"onnxruntime"}
    wanted = streamed(wmjax.Stream(48_000), pcm) * 2**15
    np.testing.assert_allclose(np.frombuffer(done.stdout, "<i2"), wanted, atol=0.6)
