"""Compare the exported live model with `Stream`, and time it in onnxruntime and in Chromium.

The signal is the shipped speech in white noise, with a stretch of digital silence and a stretch
that is 40 dB quieter. Times are CPU time. Chromium runs the model as the example page does.

Example:
  python -m experiments.exported --rates 48000 --runtimes onnxruntime
"""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np
from absl import flags

import wmjax
from experiments.common import browser, runner
from experiments.common.options import define_names, define_numbers
from experiments.common.quick import SHIPPED
from experiments.lab import Lab
from wmjax.errors import InputError
from wmjax.files.audio import read_mono
from wmjax.files.samples import resample
from wmjax.metrics import output_snr

_LOAD = """async () => {
  window.model = await (await import("./model.js")).loadModel("live.onnx");
  window.audio = new Float32Array(await (await fetch("audio.raw")).arrayBuffer());
}"""
_CLEAN = "async (count) => { window.cleaned = await model.clean(audio.subarray(0, count)); }"
_HEX = "() => new Uint8Array(cleaned.slice().buffer).toHex()"


def define(options: flags.FlagValues) -> None:
    define_numbers(options, "rates", None, "The sample rates, in Hz.", least=1, kind=int)
    define_names(options, "runtimes", None, "Where to run the model.", _RUNTIMES)
    flags.DEFINE_integer("seconds", None, "The signal's length.", 1, flag_values=options)


def run(lab: Lab) -> None:
    from wmjax.enhancer.export import to_onnx

    if "chromium" in lab.flags.runtimes and browser.missing():
        raise InputError(f"the runtime chromium needs {' and '.join(browser.missing())}")
    params, seconds, rows = lab.params("live"), lab.flags.seconds, []
    for rate in lab.flags.rates:
        model, stream = to_onnx(rate, params), wmjax.Stream(rate, method="live", params=params)
        audio = _signal(rate, seconds, lab.flags.seed)
        start = time.process_time()
        wanted = stream.process(np.pad(audio, (0, stream.delay)))[stream.delay :]
        own = time.process_time() - start
        quiet = np.array_split(np.arange(len(audio)), 6)[4]
        for name in lab.flags.runtimes:
            found, spent = _RUNTIMES[name](model, audio)
            rows.append(
                {
                    "rate": rate,
                    "runtime": name,
                    "MB": len(model) / 1e6,
                    "SNR": output_snr(wanted, found),
                    "SNR when quiet": output_snr(wanted[quiet], found[quiet]),
                    "of real time": spent / seconds,
                    "Stream, of real time": own / seconds,
                }
            )
    lab.table("exported", rows)


def _signal(rate: int, seconds: int, seed: int) -> np.ndarray:
    """Its third sixth is silent, and its fifth is quiet."""
    speech = np.concatenate([read_mono(path) for path in sorted(SHIPPED.glob("*.flac"))])
    speech = np.resize(resample(speech, wmjax.RATE, rate), rate * seconds)
    audio = speech + np.random.default_rng(seed).normal(0, speech.std() / 2, len(speech))
    for part, level in zip(np.array_split(audio, 6), (1, 1, 0, 1, 0.01, 1), strict=True):
        part *= level
    return audio.astype(np.float32)


def in_onnxruntime(model: bytes, audio: np.ndarray) -> tuple[np.ndarray, float]:
    """The output with the delay taken out, and the seconds that one thread spent on it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    metadata = session.get_modelmeta().custom_metadata_map
    hop, delay = int(metadata["hop"]), int(metadata["delay"])
    state, hops = np.zeros(session.get_inputs()[1].shape, np.float32), []
    start = time.process_time()
    for samples in np.pad(audio, (0, delay + -(len(audio) + delay) % hop)).reshape(-1, hop):
        enhanced, state = session.run(["enhanced", "new_state"], {"audio": samples, "state": state})
        hops.append(enhanced)
    return np.concatenate(hops)[delay:][: len(audio)], time.process_time() - start


def _in_chromium(model: bytes, audio: np.ndarray) -> tuple[np.ndarray, float]:
    """The time is that of all of the browser's processes, after a start that warms it up."""
    with (
        tempfile.TemporaryDirectory() as folder,
        browser.serving(Path(folder)) as address,
        browser.chromium() as chromium,
    ):
        Path(folder, "live.onnx").write_bytes(model)
        audio.tofile(Path(folder, "audio.raw"))
        page, system = chromium.new_page(), chromium.new_browser_cdp_session()

        def spent() -> float:
            processes = system.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(process["cpuTime"] for process in processes)

        page.goto(f"{address}package.json")  # Any document of that origin can import the module.
        page.evaluate(_LOAD)
        page.evaluate(_CLEAN, len(audio) // 6)
        start = spent()
        page.evaluate(_CLEAN, len(audio))
        seconds = spent() - start
        return np.frombuffer(bytes.fromhex(page.evaluate(_HEX)), np.float32), seconds


_RUNTIMES = {"onnxruntime": in_onnxruntime, "chromium": _in_chromium}

if __name__ == "__main__":
    runner.main()
