// What the editor's views share: the history, the player, what is picked and what is sought.
// Its events: "result", "pick", "filter", and "notice", whose detail is a sentence for the user.

import { History } from "./history.js";
import { loadHistory, storeHistory } from "./kept-edits.js";
import { best, entriesOf, lengthOf, middleOf, nearest, overlapOf, ownTurns, speakerOf } from "./result.js";
import { contains } from "./search.js";

/** What has become of a turn or a line in an edit: itself, or the new one that covers most of it, or null. */
function successorOf(span, before, after) {
  if (!span || after.includes(span)) return span;
  const old = new Set(before);
  const candidates = after.filter((each) => !old.has(each) && overlapOf(each, span) >= 0);
  // A neighbour that has given way can have more of its old time than it has itself.
  return best(candidates, (each) => overlapOf(each, span) + (each.speaker === span.speaker ? lengthOf(span) : 0));
}

export class Workspace extends EventTarget {
  #identity;
  #original;
  history;
  player;
  isKept = true; // Whether the browser has the latest edits.
  unreadable = null; // Why stored edits could not be used.
  turn = null;
  line = null;
  filter = { speaker: null, sought: "" };

  constructor(original, identity, player) {
    super();
    this.#original = original;
    this.#identity = identity;
    this.player = player;
    this.#load();
  }

  get result() {
    return this.history.result;
  }

  /** The picked entry of the list. */
  get entry() {
    return entriesOf(this.result) === this.result.turns ? this.turn : this.line;
  }

  /** Those of the list that pass the filter. */
  get entries() {
    const { speaker, sought } = this.filter;
    const own = entriesOf(this.result).filter((entry) => speaker === null || entry.speaker === speaker);
    return sought.trim() && this.result.lines?.length ? own.filter((line) => contains(line.text, sought)) : own;
  }

  on(types, listener) {
    for (const type of types.split(" ")) this.addEventListener(type, listener);
  }

  say(sentence) {
    this.dispatchEvent(new CustomEvent("notice", { detail: sentence }));
  }

  /** Make one of the `EDITS`. It returns whether that changed anything. */
  edit(name, ...values) {
    const before = this.result;
    if (!this.history.apply(name, ...values)) return false;
    this.#store();
    this.#showChangeFrom(before);
    return true;
  }

  /** `step` is "undo", "redo" or "undoAll". The turn that it changes is picked, so that the change is seen. */
  travel(step) {
    const before = this.result;
    this.history[step]();
    if (this.result === before) return;
    this.#store();
    this.#showChangeFrom(before);
    const [turns, lines] = ["turns", "lines"].map((kind) => {
      const old = new Set(before[kind]);
      return this.result[kind]?.filter((span) => !old.has(span)) ?? [];
    });
    if (lines.length === 1) this.pickLine(lines[0]);
    else if ([1, 2].includes(turns.length) && !turns.includes(this.turn)) this.pickTurn(turns[0]);
    this.say({ undo: "Undone.", redo: "Redone.", undoAll: "All edits are undone. Redo brings them back." }[step]);
  }

  noteExport(format) {
    this.history.noteExport(format);
    this.#store();
    this.dispatchEvent(new Event("result"));
  }

  /** Take over the edits that another tab has stored. */
  reload() {
    const before = this.result;
    this.#load();
    this.#showChangeFrom(before);
  }

  /** With it goes the line of its speaker that is nearest to this time. */
  pickTurn(turn, time = turn?.start) {
    const within = (line) => line.speaker === turn.speaker && overlapOf(line, turn) >= 0;
    const lines = (turn && this.result.lines?.filter(within)) ?? [];
    // A line that only reaches into the turn belongs to the one before.
    const own = lines.filter((line) => middleOf(line) >= turn.start && middleOf(line) <= turn.end);
    this.#pick(turn, nearest(own.length ? own : lines, time));
  }

  /** With it goes the turn of its speaker that has most of it. */
  pickLine(line) {
    const turn = best(ownTurns(this.result, line.speaker), (each) => overlapOf(each, line));
    this.#pick(turn && overlapOf(turn, line) >= 0 ? turn : null, line);
  }

  pickEntry(entry) {
    if (entry.text === undefined) this.pickTurn(entry);
    else this.pickLine(entry);
  }

  setFilter(changes) {
    this.filter = { ...this.filter, ...changes };
    this.dispatchEvent(new Event("filter"));
  }

  #pick(turn, line) {
    this.turn = turn;
    this.line = line;
    this.dispatchEvent(new Event("pick"));
  }

  #load() {
    try {
      this.history = loadHistory(this.#identity, this.#original);
    } catch (error) {
      this.history = new History(this.#original);
      this.unreadable = error.message;
    }
  }

  #store() {
    this.isKept = storeHistory(this.#identity, this.history);
  }

  #showChangeFrom(before) {
    const { result } = this;
    this.turn = successorOf(this.turn, before.turns, result.turns);
    this.line = successorOf(this.line, before.lines, result.lines);
    if (!speakerOf(result, this.filter.speaker)) this.filter = { ...this.filter, speaker: null };
    if (this.line && this.line.speaker !== this.turn?.speaker) {
      this.turn = nearest(ownTurns(result, this.line.speaker), middleOf(this.line), lengthOf(this.line) / 2);
    }
    this.dispatchEvent(new Event("result"));
  }
}
