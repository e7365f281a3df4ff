// Undo, redo, and what has been exported. Only the list of edits is stored, which is small however long the result.

import { EDITS } from "./edits.js";

const VERSION = 1;
const KEPT_EVERY = 50; // Of the older results, the others are made again from the edits when they are needed.

export class History {
  #edits = []; // Each is the name of an edit, and then its arguments.
  #done = 0; // The edits after these have been undone.
  #exported = null; // { done, formats }
  #results; // By the number of edits that led to them.

  /** `stored` is what `toJSON` gave for the same original. It throws if that cannot be used. */
  constructor(original, stored = null) {
    this.#results = new Map([[0, original]]);
    if (stored === null) return;
    if (stored.version !== VERSION) throw new Error("they were stored by a newer version");
    this.#edits = stored.edits;
    this.#exported = stored.exported;
    this.#goTo(stored.done);
  }

  toJSON() {
    return { version: VERSION, edits: this.#edits, done: this.#done, exported: this.#exported };
  }

  get result() {
    return this.#results.get(this.#done);
  }

  get count() {
    return this.#done;
  }

  get canRedo() {
    return this.#done < this.#edits.length;
  }

  /** The formats in which the result has been exported as it now stands. */
  get exportedAs() {
    return this.#exported?.done === this.#done ? this.#exported.formats : [];
  }

  /** Whether it changed anything. */
  apply(name, ...values) {
    const edited = EDITS[name](this.result, ...values);
    if (edited === this.result) return false;
    // What had been undone is gone for good.
    this.#edits = [...this.#edits.slice(0, this.#done), [name, ...values]];
    if (this.#exported?.done > this.#done) this.#exported = null;
    this.#forget((count) => count > this.#done);
    this.#results.set(this.#done + 1, edited);
    this.#goTo(this.#done + 1);
    return true;
  }

  undo() {
    this.#goTo(Math.max(this.#done - 1, 0));
  }

  redo() {
    this.#goTo(Math.min(this.#done + 1, this.#edits.length));
  }

  undoAll() {
    this.#goTo(0);
  }

  /** Whether a file has the whole result as it stands. RTTM has no words. */
  get isExported() {
    return this.exportedAs.some((format) => format !== "rttm" || !this.result.lines?.length);
  }

  noteExport(format) {
    this.#exported = { done: this.#done, formats: [...new Set([...this.exportedAs, format])] };
  }

  #goTo(done) {
    let count = Math.max(...[...this.#results.keys()].filter((each) => each <= done));
    for (let result = this.#results.get(count); count < done;) {
      const [name, ...values] = this.#edits[count++];
      result = EDITS[name](result, ...values);
      if (this.#isWorthKeeping(count, done)) this.#results.set(count, result);
    }
    this.#done = done;
    this.#forget((each) => !this.#isWorthKeeping(each, done));
  }

  #isWorthKeeping(count, done) {
    return count % KEPT_EVERY === 0 || Math.abs(count - done) < KEPT_EVERY;
  }

  #forget(isUnwanted) {
    for (const count of this.#results.keys()) if (isUnwanted(count)) this.#results.delete(count);
  }
}
