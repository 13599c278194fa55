// A file and the microphone both give two channels, the original and the cleaned sound.
// The switch chooses the one that is heard.
import { loadModel } from "./model.js";

const element = (id) => document.getElementById(id);
const say = (text) => (element("status").textContent = text);

const model = await loadModel("live.onnx").catch((error) => {
  say(error.message);
  throw error;
});
const context = new AudioContext({ sampleRate: model.rate });
await context.audioWorklet.addModule("worklet.js");

const pair = new ChannelSplitterNode(context, { numberOfOutputs: 2 });
const analyser = new AnalyserNode(context, { fftSize: 1024, smoothingTimeConstant: 0 });
const gains = [0, 1].map((channel) => pair.connect(new GainNode(context, { gain: 0 }), channel));
for (const gain of gains) gain.connect(analyser);
analyser.connect(context.destination);
context.createMediaElementSource(element("player")).connect(pair);

function choose() {
  const chosen = Number(element("clean").checked);
  gains.forEach(({ gain }, channel) => {
    gain.setTargetAtTime(Number(channel === chosen), context.currentTime, 0.01);
  });
}

async function cleanFile(file) {
  stopMicrophone();
  element("player").pause();
  element("result").hidden = true;
  const recording = await context.decodeAudioData(await file.arrayBuffer());
  const original = new Float32Array(recording.length);
  for (let channel = 0; channel < recording.numberOfChannels; channel++) {
    const samples = recording.getChannelData(channel);
    samples.forEach((sample, i) => (original[i] += sample / recording.numberOfChannels));
  }
  const progress = (share) => say(`Cleaning ${file.name}: ${Math.round(100 * share)}%`);
  const cleaned = await model.clean(original, progress);
  [element("player").src, element("save").href].forEach((url) => URL.revokeObjectURL(url));
  element("player").src = wavUrl([original, cleaned]);
  element("save").href = wavUrl([cleaned]);
  element("save").download = `${file.name.replace(/\.\w+$/, "")}-clean.wav`;
  element("result").hidden = false;
  say(`Cleaned ${file.name}.`);
}

let microphone = null;

async function startMicrophone() {
  element("player").pause();
  const audio = { autoGainControl: false, echoCancellation: false, noiseSuppression: false };
  const device = await navigator.mediaDevices.getUserMedia({ audio });
  const hops = new AudioWorkletNode(context, "hops", {
    channelCount: 1,
    channelCountMode: "explicit",
    outputChannelCount: [2],
    processorOptions: { hop: model.hop },
  });
  const step = model.stream();
  const original = new Float32Array(model.delay + model.hop); // Delayed like the cleaned sound.
  let queue = Promise.resolve();
  hops.port.onmessage = ({ data }) => {
    queue = queue.then(async () => {
      original.copyWithin(0, model.hop).set(data, model.delay);
      hops.port.postMessage([original.slice(0, model.hop), await step(data)]);
    });
  };
  context.createMediaStreamSource(device).connect(hops).connect(pair);
  microphone = { device, hops };
  element("microphone").textContent = "Stop the microphone";
  say("Listening.");
}

function stopMicrophone() {
  microphone?.device.getTracks().forEach((track) => track.stop());
  microphone?.hops.port.postMessage(null);
  microphone?.hops.disconnect();
  microphone = null;
  element("microphone").textContent = "Start the microphone";
  say("Ready.");
}

/** Run one action at a time, and show its error under the name of its source. */
async function attempt(source, action) {
  if (element("sources").disabled) return;
  element("sources").disabled = true;
  context.resume();
  try {
    await action();
  } catch (error) {
    say(`${source}: ${error.message}`);
  }
  element("sources").disabled = false;
}

/** The address of a 16-bit WAV file that holds these channels. */
function wavUrl(channels) {
  const count = channels.length;
  const pcm = new Int16Array(count * channels[0].length).map((_, i) => {
    const sample = channels[i % count][Math.floor(i / count)];
    return Math.max(-32768, Math.min(32767, Math.round(32768 * sample)));
  });
  const short = (...values) => Uint16Array.from(values);
  const long = (...values) => Uint32Array.from(values);
  const format = [short(1, count), long(model.rate, 2 * count * model.rate), short(2 * count, 16)];
  const header = ["RIFF", long(36 + pcm.byteLength), "WAVEfmt ", long(16), ...format];
  const parts = [...header, "data", long(pcm.byteLength), pcm];
  return URL.createObjectURL(new Blob(parts, { type: "audio/wav" }));
}

/** While there is sound, move the spectrogram left and add a column. */
function draw() {
  if (!microphone && element("player").paused) return;
  const canvas = element("spectrogram");
  const pen = canvas.getContext("2d");
  const levels = new Uint8Array(analyser.frequencyBinCount);
  analyser.getByteFrequencyData(levels);
  pen.drawImage(canvas, -1, 0);
  for (let row = 0; row < canvas.height; row++) {
    const hertz = 8000 * (1 - row / canvas.height);
    const level = levels[Math.floor((hertz / model.rate) * analyser.fftSize)] ?? 0;
    pen.fillStyle = `hsl(${260 + 0.65 * level} 90% ${level / 3.5}%)`;
    pen.fillRect(canvas.width - 1, row, 1, 1);
  }
}

const take = ([file]) => file && attempt(file.name, () => cleanFile(file));
element("file").onchange = ({ target }) => take(target.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  take(event.dataTransfer.files);
};
element("microphone").onclick = () => {
  attempt("The microphone", microphone ? stopMicrophone : startMicrophone);
};
element("player").onplay = () => {
  context.resume();
  if (microphone) stopMicrophone();
};
element("clean").onchange = choose;
choose();
setInterval(draw, 30);
element("sources").disabled = false;
say("Ready.");
