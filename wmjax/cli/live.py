"""Remove noise from raw PCM as it arrives, from stdin to stdout.

Samples are 16-bit little-endian, with the channels interleaved. The output lags
by 32 ms, and so is that much longer. A closed pipe or Ctrl-C ends it.

Example:
  wmjax live --rate 16000 < noisy.raw > clean.raw
"""

from __future__ import annotations

import errno
import os
import stat
import sys
import threading
from collections.abc import Callable

import numpy as np
from absl import flags

from wmjax.enhancer.stream import Stream
from wmjax.errors import InputError
from wmjax.files.samples import quantise
from wmjax.methods.table import LIVE_NAMES

ARGUMENTS = ()
_PCM = np.dtype("<i2")


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_integer("rate", None, "In Hz. Required.", flag_values=options)
    flags.DEFINE_integer("channels", 1, "How many are interleaved.", flag_values=options)
    names = f"{', '.join(LIVE_NAMES)}, or module:ATTRIBUTE"
    methods = f"One of {names}. Default: that of --params, or else the first."
    flags.DEFINE_string("method", None, methods, options)
    flags.DEFINE_string("params", None, "A file from `wmjax tune`.", options)
    flags.DEFINE_float(
        "strength", 1, "From 0, the delayed input, to 1, full suppression.", flag_values=options
    )
    flags.DEFINE_bool(
        "microphone",
        False,
        "Drop the sound that piled up in the pipe during the start, which would stay as delay.",
        options,
    )


def run(arguments: list[str], options: flags.FlagValues) -> None:
    if options.rate is None:
        raise flags.Error("raw PCM does not say its rate; pass --rate")
    for name, pipe in (("stdin", sys.stdin), ("stdout", sys.stdout)):
        if pipe is None or pipe.isatty():
            raise InputError(f"{name}: is a terminal or closed, not a pipe")
    source, target = sys.stdin.fileno(), sys.stdout.fileno()
    from_file = stat.S_ISREG(os.fstat(source).st_mode)
    if from_file and os.path.sameopenfile(source, target):
        raise InputError("stdout: is the input; name another output")
    if options.microphone and from_file:
        raise InputError("stdin: is a file, all of which --microphone would drop")

    def start() -> Stream:
        return Stream(
            options.rate, options.channels, options.method, options.params, options.strength
        )

    stream, dropped = _start_dropping(start, source) if options.microphone else (start(), 0)
    width = options.channels * _PCM.itemsize
    held, first = bytes(dropped % width), True  # Zeros complete a sample that was cut in two.
    while data := os.read(source, stream.hop * width):
        if first and data[:4] + data[8:12] == b"RIFFWAVE":
            raise InputError("stdin: is a WAV, not raw PCM; `wmjax enhance - -` takes those")
        held, first = held + data, False
        samples = np.frombuffer(held, _PCM, len(held) // width * options.channels)
        _write(target, stream.process(samples.reshape(-1, options.channels)))
        held = held[samples.nbytes :]
    if not first:
        _write(target, stream.flush())
    if held:
        raise InputError("stdin: ends in the middle of a sample; check its format and --channels")


def _start_dropping(start: Callable[[], Stream], source: int) -> tuple[Stream, int]:
    """Start the stream, and count the bytes that are read and dropped meanwhile.

    A thread reads them, since Windows cannot say whether a pipe is empty.
    """
    started, sizes = threading.Event(), []

    def drop() -> None:
        while data := os.read(source, 1 << 20):
            sizes.append(len(data))
            if started.is_set():
                break

    reader = threading.Thread(target=drop, daemon=True)
    reader.start()
    try:
        stream = start()
    finally:
        started.set()
    reader.join()
    return stream, sum(sizes)


def _write(target: int, samples: np.ndarray) -> None:
    data = quantise(samples, 16, 16).astype(_PCM).tobytes()
    try:
        while data:
            data = data[os.write(target, data) :]
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows gives the second.
            raise BrokenPipeError from error
        raise InputError(f"stdout: cannot be written: {error.strerror}") from error
