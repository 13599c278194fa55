"""One export of the shipped model, which the tests of the command and of the examples share."""

import numpy as np
import pytest
import soxr

from wmjax import Stream
from wmjax.cli.main import main


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The file for 48 kHz."""
    pytest.importorskip("jax2onnx")
    path = tmp_path_factory.mktemp("exported") / "live.onnx"
    assert main(["export", str(path), "--rate", "48000"]) == 0
    return path


@pytest.fixture(scope="session")
def recording(sentence):
    """A noisy sentence at 48 kHz as 16-bit PCM, and what a `Stream` makes of it."""
    clean = soxr.resample(sentence[0], 16_000, 48_000)
    noisy = clean + np.random.default_rng(0).normal(0, clean.std() / 2, len(clean))
    pcm, stream = np.rint(noisy * 2**15).astype("<i2"), Stream(48_000)
    return pcm, stream.process(np.pad(pcm, (0, stream.delay)))[stream.delay :]
