// On the audio thread: send the microphone's hops to the page, and play the pairs that come back.

// If the model falls behind by more hops than this, sound is dropped, so that no delay piles up.
const MOST_HOPS = 16;

class Hops extends AudioWorkletProcessor {
  pairs = []; // Each is a hop of the original, and the same hop cleaned.
  sent = 0; // The hops that were sent and are not yet played.
  heard = 0;
  played = 0;
  running = true;

  constructor({ processorOptions: { hop } }) {
    super();
    this.hop = new Float32Array(hop);
    this.port.onmessage = ({ data }) => (data ? this.pairs.push(data) : (this.running = false));
  }

  process([[input = []]], [[original, cleaned]]) {
    for (const sample of input) {
      this.hop[this.heard++] = sample;
      if (this.heard < this.hop.length) continue;
      this.heard = 0;
      if (this.sent === MOST_HOPS) continue;
      this.sent++;
      this.port.postMessage(this.hop);
    }
    for (let i = 0; i < original.length && this.pairs.length; i++) {
      original[i] = this.pairs[0][0][this.played];
      cleaned[i] = this.pairs[0][1][this.played++];
      if (this.played < this.hop.length) continue;
      this.played = 0;
      this.sent--;
      this.pairs.shift();
    }
    return this.running;
  }
}

registerProcessor("hops", Hops);
