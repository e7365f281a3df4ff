// What a stream's events add up to, in the editor's form, with the names that the user has typed.

import { fromDocument, inOrder, lengthOf } from "../../output/editor/result.js";
import { oneLine } from "../../output/editor/words.js";
import { withTypedNames } from "./typed-names.js";

export class LiveResult {
  // For each of the server's labels: { id, label, enrolled, typed, turns }. Labels that go by one name share a lane.
  #voices = new Map();
  #said = []; // { voice, line }, in order. A line that has no words says why it was `skipped`.
  hasWords = false;

  addTurn({ start, end, speaker, name, confidence }) {
    const voice = this.#voiceOf(speaker);
    voice.enrolled = name;
    const last = voice.turns.at(-1);
    if (last?.end !== start) return void voice.turns.push({ start, end, confidence });
    const mean = (last.confidence * lengthOf(last) + confidence * (end - start)) / (end - last.start);
    voice.turns[voice.turns.length - 1] = { start: last.start, end, confidence: Number(mean.toFixed(3)) };
  }

  /** An event of the type "words" or "skipped". */
  addSaid({ start, end, speaker, text = "", words, reason }) {
    if (!text && !reason) return;
    const line = { start, end, text, ...(reason ? { skipped: reason } : { words }) };
    // One speaker's words can overtake another's.
    const place = this.#said.findLastIndex((other) => other.line.start <= start) + 1;
    this.#said.splice(place, 0, { voice: this.#voiceOf(speaker), line });
  }

  /** Name a lane. Without a name, its voices go by those from the server again. */
  type(id, name) {
    const lane = this.#nameOf([...this.#voices.values()][id]);
    const own = [...this.#voices.values()].filter((voice) => this.#nameOf(voice) === lane);
    for (const voice of own) voice.typed = oneLine(name) || null;
  }

  nameOfLabel(label) {
    return this.#nameOf(this.#voiceOf(label));
  }

  laneOfLabel(label) {
    return this.#lanes().get(this.nameOfLabel(label));
  }

  get skipped() {
    return this.#said.filter(({ line }) => line.skipped).length;
  }

  /** As the views take it. A line that has not changed stays the same object. */
  shown(name, duration) {
    const lanes = this.#lanes();
    for (const said of this.#said) {
      const speaker = lanes.get(this.#nameOf(said.voice));
      if (said.line.speaker !== speaker) said.line = { ...said.line, speaker };
    }
    const turns = [...this.#voices.values()].flatMap((voice) => {
      const speaker = lanes.get(this.#nameOf(voice));
      return voice.turns.map((turn) => ({ start: turn.start, end: turn.end, speaker, confidence: turn.confidence }));
    });
    return {
      name,
      duration,
      speakers: [...lanes].map(([lane, id]) => ({ id, name: lane })),
      turns: inOrder(turns),
      lines: this.hasWords ? this.#said.map(({ line }) => line) : null,
    };
  }

  /** As the editor takes it, for want of a final answer. */
  soFar(name, duration) {
    const result = this.shown(name, duration);
    return { ...result, lines: result.lines?.filter((line) => !line.skipped) ?? null };
  }

  /** The final answer with the typed names, and a note of any for which it has no speaker. */
  named(finalDocument) {
    // It keeps the labels, but it can put an enrolled name in the place of one.
    const voices = [...this.#voices.values()].map((voice) => ({ ...voice, labels: [voice.label, voice.enrolled] }));
    return withTypedNames(fromDocument(finalDocument), voices);
  }

  #voiceOf(label) {
    if (!this.#voices.has(label)) this.#voices.set(label, { id: this.#voices.size, label, turns: [] });
    return this.#voices.get(label);
  }

  #nameOf(voice) {
    return voice.typed ?? voice.enrolled ?? voice.label;
  }

  /** For each name, the id of its first voice. */
  #lanes() {
    const lanes = new Map();
    for (const voice of this.#voices.values()) {
      if (!lanes.has(this.#nameOf(voice))) lanes.set(this.#nameOf(voice), voice.id);
    }
    return lanes;
  }
}
