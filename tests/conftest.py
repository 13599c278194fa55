"""What all tests share. It imports nothing that the tests in core/ may not."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest


def pytest_configure(config):
    """Give the run one cache, which its subprocesses inherit, and turn on the shape checks."""
    if "WMJAX_CACHE" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="wmjax-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["WMJAX_CACHE"] = folder.name
    cache = Path(os.environ["WMJAX_CACHE"])
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("MPLCONFIGDIR", str(cache / "matplotlib"))
    if find_spec("jaxtyping") and find_spec("beartype"):
        from tests import shapes

        shapes.install()


@pytest.fixture(scope="session")
def gate():
    """A method that compiles at once: it turns down the bins near the clip's typical power."""
    import jax
    import jax.numpy as jnp

    from wmjax.methods.method import Method
    from wmjax.signal.stft import istft, power, stft

    @jax.jit
    def run(settings, params, prepared, clip):
        spectrum = stft(clip.audio)
        powers = power(spectrum)
        heard = clip.live()[:, None] & (jnp.linspace(0, 8000, powers.shape[1]) < clip.bandwidth)
        typical = jnp.exp(jnp.mean(jnp.log(powers + 1e-9), where=heard))
        return istft(spectrum * powers**2 / (powers**2 + (8 * typical) ** 2), len(clip.audio))

    return Method("gate", "A spectral gate.", run)


@pytest.fixture(scope="session")
def sentence():
    """Three seconds of speech at 16 kHz: clean, and in white noise at 6 dB."""
    import numpy as np

    import wmjax
    from wmjax.files.audio import read_mono

    clean = read_mono(Path(wmjax.__file__).parent / "data" / "speech" / "austen-0880.flac")
    clean -= clean.mean()
    noisy = clean + np.random.default_rng(0).normal(0, clean.std() / 2, len(clean))
    return clean, noisy.astype(np.float32)
