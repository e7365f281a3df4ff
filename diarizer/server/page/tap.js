// The worklet that passes on the microphone's samples.

const BATCH = 2048;
const SILENCE = new Float32Array(128); // For a moment without input, so that the clock goes on.

class Tap extends AudioWorkletProcessor {
  #gathered = new Float32Array(BATCH);
  #filled = 0;

  process([[samples = SILENCE]]) {
    for (const sample of samples) {
      this.#gathered[this.#filled++] = sample;
      if (this.#filled < BATCH) continue;
      this.port.postMessage(this.#gathered);
      this.#filled = 0;
    }
    return true;
  }
}

registerProcessor("tap", Tap);
