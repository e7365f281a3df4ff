// One stream, from the microphone's first sample to a result. However it ends, what was heard and shown is kept.

import { counted, finishTyping } from "../../output/editor/dom.js";
import { toDocument } from "../../output/editor/result.js";
import { clock, toMillisecond } from "../../output/editor/time.js";
import { LiveResult } from "./live-result.js";
import { LiveView } from "./live-view.js";
import { Recorder } from "./recorder.js";
import { addressOf, SLOW_SECONDS, Watchdog } from "./server.js";

const TICK_MS = 500;
const MOST_UNKEPT_SHARE = 0.005; // Of the labels. They are written whole, so ever more rarely as they grow.
// In seconds.
const KEEP_EVERY = 2;
const LONGEST_SILENCE = 5; // Of exact zeros or of no samples at all, before the microphone is suspected.

const ROUGH = "These are the live labels, which are rougher than the final answer; Diarize again gives that.";

export class Listening {
  #microphone;
  #draft;
  #onStatus;
  #socket;
  #recorder;
  #live = new LiveResult();
  #view = null; // Once the server has accepted the stream.
  #watchdog = new Watchdog(() => this.#end("The server stopped answering; restart diarize serve."));
  #ticks = setInterval(() => this.#tick(), TICK_MS);
  #seconds = 0;
  #keptUntil = { sound: 0, labels: 0 };
  #lastSound = performance.now();
  #stoppedAt = null;
  #complaints = [];
  #resolve;
  #isOver = false;
  /** It gives a note for the user. By then the draft has its result, unless nothing was recorded. */
  ended = new Promise((resolve) => (this.#resolve = resolve));

  /** `draft` takes the sound and the result. `onStatus` gets { stage, text, isWarning } or { level }. */
  constructor(microphone, token, draft, onStatus) {
    this.#microphone = microphone;
    this.#draft = draft;
    this.#onStatus = onStatus;
    this.#recorder = new Recorder(microphone.rate);
    const address = addressOf("stream", { rate: microphone.rate, encoding: "f32le", token });
    this.#socket = new WebSocket(address.href.replace(/^http/, "ws"));
    this.#socket.onmessage = ({ data }) => this.#take(JSON.parse(data));
    this.#socket.onclose = () => {
      const refused =
        "The stream could not be opened. If there is a proxy, it must pass on WebSockets and the Host header.";
      const lost = "The connection to the server was lost; see that diarize serve is running.";
      this.#end(this.#view ? lost : this.#complaints.length ? "" : refused);
    };
  }

  /** The first call asks for the final answer, and a second gives up waiting for it. */
  stop() {
    if (this.#stoppedAt !== null || !this.#view) return this.#end("");
    this.#stopRecording();
    this.#socket.send(JSON.stringify({ type: "end" }));
  }

  /** Store all that there is so far. */
  keep() {
    if (!this.#seconds || this.#isOver) return;
    this.#keepSound();
    this.#keptUntil.labels = this.#seconds;
    this.#draft.setResult(toDocument(this.#soFar()), `The page was closed while it listened. ${ROUGH}`);
  }

  #soFar() {
    return this.#live.soFar(this.#draft.name, toMillisecond(this.#seconds));
  }

  #keepSound() {
    this.#keptUntil.sound = this.#seconds;
    this.#draft.addSound(this.#recorder.take(), this.#recorder.rate);
  }

  #stopRecording() {
    if (this.#stoppedAt !== null) return;
    this.#stoppedAt = performance.now();
    this.#microphone.close();
    this.keep();
    this.#tick();
  }

  #take(event) {
    this.#watchdog.heard();
    if (event.type === "ready") this.#begin(event.transcribe);
    if (event.type === "words" || event.type === "skipped") this.#live.addSaid(event);
    if (event.type === "final") this.#end("", event);
    if (event.type === "turn") {
      this.#live.addTurn(event);
      this.#view.noteSpeaking(event.speaker);
    }
    if (event.type === "error") {
      this.#complaints.push(`The server ${this.#view ? "ended" : "refused"} the stream: ${event.message}.`);
      this.#stopRecording();
    }
  }

  #begin(hasWords) {
    this.#live.hasWords = hasWords;
    this.#view = new LiveView(this.#live);
    this.#lastSound = performance.now();
    this.#microphone.start(
      (samples) => this.#send(samples),
      () => {
        this.#complaints.push("The microphone was unplugged or taken away. Plug it in, and press Listen to go on.");
        this.stop();
      },
    );
    this.#tick();
  }

  #send(samples) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(samples);
    this.#recorder.add(samples);
    this.#seconds += samples.length / this.#microphone.rate;
    const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
    if (peak > 0) this.#lastSound = performance.now();
    this.#onStatus({ level: 20 * Math.log10(Math.max(peak, 1e-3)) });
    // Timers are slowed down in a hidden tab, but the samples keep coming.
    if (this.#seconds - this.#keptUntil.sound < KEEP_EVERY) return;
    if (this.#keptUntil.labels < (1 - MOST_UNKEPT_SHARE) * this.#seconds) this.keep();
    else this.#keepSound();
  }

  #warning() {
    const isRecording = this.#stoppedAt === null;
    const unsentSeconds = this.#socket.bufferedAmount / (Float32Array.BYTES_PER_ELEMENT * this.#microphone.rate);
    const meanwhile = isRecording
      ? "The sound is still recorded here, and Stop keeps it."
      : "Stop waiting gives the live labels.";
    if (this.#watchdog.silentSeconds >= SLOW_SECONDS) return `The server does not answer. ${meanwhile}`;
    if (unsentSeconds >= SLOW_SECONDS) return `The server or the network does not keep up. ${meanwhile}`;
    const isSilent = isRecording && performance.now() - this.#lastSound > 1000 * LONGEST_SILENCE;
    return isSilent ? "No sound comes from the microphone. See that it is plugged in, chosen and not muted." : null;
  }

  #tick() {
    if (!this.#view || this.#isOver) return;
    const words = this.#live.hasWords ? ", and words after each turn" : "";
    const [stage, usual] =
      this.#stoppedAt === null
        ? ["listening", `Listening. Speakers appear two seconds after they speak${words}. You can type their names.`]
        : ["refining", "Refining the labels…"];
    const warning = this.#warning();
    this.#onStatus({ stage, text: warning ?? usual, isWarning: warning !== null });
    this.#view.show(this.#seconds);
  }

  #end(complaint, final = null) {
    if (this.#isOver) return;
    finishTyping();
    this.#isOver = true;
    clearInterval(this.#ticks);
    this.#watchdog.stop();
    this.#microphone.close();
    this.#view?.close();
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();

    const notes = [...this.#complaints, complaint].filter(Boolean);
    if (this.#seconds) {
      this.#keepSound();
      const { result, note } = final
        ? this.#live.named({ ...final, recording: this.#draft.name })
        : { result: this.#soFar(), note: `All up to ${clock(this.#seconds)} is kept. ${ROUGH}` };
      if (note) notes.push(note);
      if (this.#live.skipped)
        notes.push(`${counted(this.#live.skipped, "turn")} got no words; Diarize again gives them.`);
      this.#draft.setResult(toDocument(result), notes.join(" "));
    }
    this.#resolve(notes.join(" "));
  }
}
