"""Remove noise from raw 16-bit mono PCM with an exported model. It needs onnxruntime and numpy.

    wmjax export live.onnx --rate 48000
    python examples/onnx_filter.py live.onnx < noisy.raw > clean.raw

The input must have the model's sample rate. The output has the input's length and timing.
"""

import sys

import numpy as np
import onnxruntime

if len(sys.argv) != 2:
    sys.exit(__doc__)

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # A hop is too little work to share.
session = onnxruntime.InferenceSession(sys.argv[1], options)
metadata = session.get_modelmeta().custom_metadata_map
hop, delay = int(metadata["hop"]), int(metadata["delay"])
state = np.zeros(session.get_inputs()[1].shape, np.float32)

# `position` is the place in the input of the next hop of output. Zeros flush out the last hops.
length, position = 0, -delay
while (data := sys.stdin.buffer.read(2 * hop)) or position < length:
    samples = np.frombuffer(data, "<i2", len(data) // 2)
    length += len(samples)
    audio = np.pad(samples / np.float32(32768), (0, hop - len(samples)))
    enhanced, state = session.run(None, {"audio": audio, "state": state})
    wanted = enhanced[max(-position, 0) : length - position]
    sys.stdout.buffer.write(np.rint(wanted * 32768).clip(-32768, 32767).astype("<i2").tobytes())
    sys.stdout.buffer.flush()
    position += hop
