// Keeping the microphone's sound as WAV, from the very samples that the server gets, so that the turns fit it exactly.

const WANTED_RATE = 16_000; // Enough for speech, at a third of the usual size.
const TAPS_PER_SIDE = 8; // Of the filter, in kept samples.

/** A windowed sinc that leaves only what every `factor`th sample can hold. */
function lowPass(factor) {
  const half = TAPS_PER_SIDE * factor;
  return Float32Array.from({ length: 2 * half + 1 }, (_, index) => {
    const angle = (Math.PI * (index - half)) / factor;
    const hann = 0.5 + 0.5 * Math.cos((Math.PI * (index - half)) / half);
    return (hann * (angle ? Math.sin(angle) / angle : 1)) / factor;
  });
}

export class Recorder {
  #factor;
  #filter;
  #waiting; // The input that the filter has not passed yet.
  #samples = [];

  constructor(inputRate) {
    this.#factor = Math.max(1, Math.round(inputRate / WANTED_RATE));
    this.#filter = lowPass(this.#factor);
    // With half a filter of silence before it, the first sample is not delayed.
    this.#waiting = new Float32Array(TAPS_PER_SIDE * this.#factor);
    this.rate = Math.round(inputRate / this.#factor);
  }

  add(samples) {
    const input = new Float32Array(this.#waiting.length + samples.length);
    input.set(this.#waiting);
    input.set(samples, this.#waiting.length);
    let first = 0;
    for (; first + this.#filter.length <= input.length; first += this.#factor) {
      let sum = 0;
      for (let tap = 0; tap < this.#filter.length; tap++) sum += this.#filter[tap] * input[first + tap];
      this.#samples.push(Math.round(32767 * Math.max(-1, Math.min(sum, 1))));
    }
    this.#waiting = input.subarray(first);
  }

  /** The 16-bit samples since the last call, as an ArrayBuffer. */
  take() {
    return Int16Array.from(this.#samples.splice(0)).buffer;
  }
}

/** `samples` is a Blob of all that `take` gave. */
export function wavOf(samples, rate) {
  const [short, long] = [Uint16Array, Uint32Array].map((Kind) => (number) => Kind.of(Math.min(number, 2 ** 32 - 1)));
  const [plainSamples, channels, bytes] = [1, 1, 2];
  const format = [short(plainSamples), short(channels), long(rate), long(bytes * rate), short(bytes), short(8 * bytes)];
  const header = ["RIFF", long(36 + samples.size), "WAVE", "fmt ", long(16), ...format, "data", long(samples.size)];
  return new Blob([...header, samples], { type: "audio/wav" });
}
