// What the editor's views share: the history, the player, what is picked and what is sought.
// Its events: "result", "pick", "filter", and "notice", whose detail is a sentence for the user.

import { History } from "./history.js";
import { isStoredDifferent, isUnstored, loadHistory, storeHistory } from "./kept-edits.js";
import { holds } from "./lines.js";
import { best, entriesOf, heardAt, middleOf, nearest, overlapOf, ownTurns, speakerOf } from "./result.js";
import { linesWith } from "./search.js";

const JUST_ENDED = 3; // Seconds. People act on a turn a moment after they have heard it.

/** What has become of a turn or a line in an edit: itself, or the new one that covers most of it, or null. */
function successorOf(span, before, after) {
  if (!span || after.includes(span)) return span;
  const old = new Set(before);
  const candidates = after.filter((each) => !old.has(each) && overlapOf(each, span) >= 0);
  // After a boundary has moved, the neighbour can have more of its old time than it has itself.
  const isItself = (each) => each.speaker === span.speaker && (each.start === span.start || each.end === span.end);
  return candidates.find(isItself) ?? best(candidates, (each) => overlapOf(each, span));
}

/** The turn of the line's speaker that has most of it, or null. */
function turnUnder(result, line) {
  const turn = best(ownTurns(result, line.speaker), (each) => overlapOf(each, line));
  return turn && overlapOf(turn, line) >= 0 ? turn : null;
}

/** The line of the turn's speaker within it that is nearest to this time, or null. */
function lineWithin(result, turn, time) {
  const lines = result.lines?.filter((line) => line.speaker === turn.speaker && overlapOf(line, turn) >= 0) ?? [];
  // A line that only reaches into the turn belongs to the one before.
  const own = lines.filter((line) => holds(turn, line));
  return nearest(own.length ? own : lines, time);
}

export class Workspace extends EventTarget {
  #identity;
  #original;
  history;
  player;
  isKept = true; // Whether the browser has the latest edits.
  unreadable = null; // Why stored edits could not be used. They are then not written over.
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
    return this.isSearching ? linesWith(own, sought) : own;
  }

  get isSearching() {
    return Boolean(this.filter.sought.trim() && this.result.lines?.length);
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
    this.#showChangeFrom(before, !this.turn || name === "giveLine");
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
    const isElsewhere = !turns.includes(this.turn);
    if (isElsewhere && lines.length === 1) this.pickLine(lines[0]);
    else if (isElsewhere && [1, 2].includes(turns.length)) this.pickTurn(turns[0]);
    this.say({ undo: "Undone.", redo: "Redone.", undoAll: "All edits are undone. Redo brings them back." }[step]);
  }

  noteExport(format) {
    this.history.noteExport(format);
    this.#store();
    this.dispatchEvent(new Event("result"));
  }

  /** Take over any edits that another tab has stored. */
  reload() {
    if (!isStoredDifferent(this.#identity, this.history)) return;
    const before = this.result;
    this.#load();
    this.#showChangeFrom(before);
  }

  /** With it goes its line at this time. */
  pickTurn(turn, time = turn?.start) {
    this.#pick(turn, turn && lineWithin(this.result, turn, time));
  }

  pickLine(line) {
    this.#pick(turnUnder(this.result, line), line);
  }

  /** Once the sound has run on past what was picked, the user means what is heard. */
  pickHeard() {
    const { position } = this.player;
    const turn = heardAt(this.result.turns, position, this.turn);
    const line = heardAt(this.result.lines ?? [], position, this.line);
    if (turn) {
      if (turn !== this.turn || (line && line !== this.line)) this.pickTurn(turn, position);
    } else if (line) this.#pickLineBetweenTurns(line, position);
    else this.#pickBeside(position);
  }

  /** Play, or pause and pick what is heard. */
  togglePlaying() {
    if (!this.player.isPlaying) return this.player.play();
    this.player.pause();
    this.pickHeard();
  }

  pickEntry(entry) {
    if (entry.text === undefined) this.pickTurn(entry);
    else this.pickLine(entry);
  }

  setFilter(changes) {
    this.filter = { ...this.filter, ...changes };
    this.dispatchEvent(new Event("filter"));
  }

  /** A line may reach over several turns of its speaker. If one of them is picked, it stays so. */
  #pickLineBetweenTurns(line, time) {
    const turns = ownTurns(this.result, line.speaker).filter((turn) => overlapOf(turn, line) >= 0);
    this.#pick(turns.includes(this.turn) ? this.turn : nearest(turns, time), line);
  }

  /** For a time between two turns. Either of them stays picked, so that it can be stretched to there. */
  #pickBeside(time) {
    const { turns } = this.result;
    const past = turns.filter((turn) => turn.start <= time);
    const [last, coming] = [best(past, (turn) => turn.end), turns[past.length]];
    if (this.turn && [last, coming].includes(this.turn)) return;
    this.pickTurn(last && time - last.end < JUST_ENDED ? last : null, time);
  }

  #pick(turn, line) {
    this.turn = turn;
    this.line = line;
    this.dispatchEvent(new Event("pick"));
  }

  #load() {
    try {
      this.history = loadHistory(this.#identity, this.#original);
      this.isKept = !isUnstored(this.#identity);
    } catch (error) {
      this.history = new History(this.#original);
      this.unreadable = error.message;
    }
  }

  #store() {
    this.isKept = storeHistory(this.#identity, this.history, !this.unreadable);
  }

  /** The pick stays on the turn, unless the edit was about the line. */
  #showChangeFrom(before, isAboutLine = !this.turn) {
    const { result } = this;
    const turn = successorOf(this.turn, before.turns, result.turns);
    const line = successorOf(this.line, before.lines, result.lines);
    const fit = turn && line && turn.speaker === line.speaker && overlapOf(turn, line) >= 0;
    if (fit) [this.turn, this.line] = [turn, line];
    else if (line && isAboutLine) [this.turn, this.line] = [turnUnder(result, line), line];
    else [this.turn, this.line] = [turn, turn && lineWithin(result, turn, middleOf(this.line ?? turn))];
    if (!speakerOf(result, this.filter.speaker)) this.filter = { ...this.filter, speaker: null };
    this.dispatchEvent(new Event("result"));
  }
}
