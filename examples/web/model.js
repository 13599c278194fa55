// The exported model, on onnxruntime-web. This file is all that another page needs.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

ort.env.wasm.numThreads = 1; // A hop is too little work to share.

export async function loadModel(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} is missing. Write it with wmjax export.`);
  const bytes = new Uint8Array(await response.arrayBuffer());
  const { rate, hop, delay } = readMetadata(bytes);
  const session = await ort.InferenceSession.create(bytes);

  /** Start a stream. The result takes a hop of samples, and gives one that lags by `delay`. */
  function stream() {
    let state = new ort.Tensor(new Float32Array(session.inputMetadata[1].shape[0]));
    return async (samples) => {
      const result = await session.run({ audio: new ort.Tensor(samples), state });
      state = result.new_state;
      return result.enhanced.data;
    };
  }

  /** Clean a whole recording, and take the delay out. */
  async function clean(samples, onProgress) {
    const step = stream();
    const buffer = new Float32Array(Math.ceil((samples.length + delay) / hop) * hop);
    buffer.set(samples);
    for (let at = 0; at < buffer.length; at += hop) {
      buffer.set(await step(buffer.subarray(at, at + hop)), at);
      if (at % (64 * hop)) continue;
      onProgress?.(at / buffer.length);
      await new Promise((resume) => setTimeout(resume)); // Let the page answer and redraw.
    }
    return buffer.subarray(delay, delay + samples.length);
  }

  return { rate, hop, delay, stream, clean };
}

/** onnxruntime-web does not show a model's metadata, which is field 14 of its protocol buffer. */
function readMetadata(bytes) {
  const entries = fields(bytes).filter(([number]) => number === 14);
  const text = ([, value]) => new TextDecoder().decode(value);
  const pairs = entries.map(([, entry]) => fields(entry).map(text));
  return Object.fromEntries(pairs.map(([name, value]) => [name, Number(value)]));
}

/** The number and the bytes of each field of a message that is not a plain integer. */
function fields(bytes) {
  const found = [];
  let at = 0;
  const integer = () => (bytes[at] & 127) + (bytes[at++] & 128 ? 128 * integer() : 0);
  while (at < bytes.length) {
    const [tag, size] = [integer(), integer()];
    if (tag % 8 === 2) found.push([tag >> 3, bytes.subarray(at, (at += size))]);
  }
  return found;
}
