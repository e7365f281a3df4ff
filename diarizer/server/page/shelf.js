// The results that this browser keeps, with their sound, until the user deletes them.
//
// The database has a record for each: { id, made, document, note, rate, type }. Its sound lies in numbered parts,
// which are bare samples at the `rate` if there is one, and otherwise a file of that `type`.

import { forgetHistory, newIdentity } from "../../output/editor/kept-edits.js";
import { wavOf } from "./recorder.js";

const VERSION = 1;

const partsOf = (id) => IDBKeyRange.bound([id, 0], [id, Infinity]);
const soundOf = ({ rate, type }, parts) => (rate ? wavOf(new Blob(parts), rate) : new Blob(parts, { type }));

function opened() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("gmmspec", VERSION);
    request.onupgradeneeded = () => {
      request.result.createObjectStore("results", { keyPath: "id" });
      request.result.createObjectStore("sound");
    };
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** A result that is still being made. It also stays in memory, in case the browser's storage fails. */
class Draft {
  #shelf;
  #writes = Promise.resolve();
  parts = [];
  record = { id: newIdentity(), made: Date.now(), document: null };
  isStored = true;

  constructor(shelf, name) {
    this.#shelf = shelf;
    this.name = name;
  }

  /** An ArrayBuffer of samples at this rate, or of a file of this type. Some browsers cannot store a Blob. */
  addSound(buffer, rate, type) {
    Object.assign(this.record, { rate, type });
    const key = [this.record.id, this.parts.length];
    this.parts.push(new Blob([buffer]));
    this.#write((results, sound) => sound.put(buffer, key));
  }

  setResult(resultDocument, note) {
    const record = { ...Object.assign(this.record, { document: resultDocument, note }) };
    this.#write((results) => results.put(record));
  }

  /** Once all is written, or has failed. */
  settled() {
    return this.#writes;
  }

  #write(change) {
    // After one failure nothing more is written, or the sound would have a hole and no longer fit the turns.
    const write = () => this.isStored && this.#shelf.transact("readwrite", change);
    this.#writes = this.#writes.then(write).catch(() => (this.isStored = false));
  }
}

export class Shelf {
  #database = opened().catch(() => null);
  #unstored = new Map(); // The drafts that only this page has, by their ids.

  get hasUnstored() {
    return this.#unstored.size > 0;
  }

  /** `work` gets the two stores. If it gives a request, this gives that request's result. */
  async transact(mode, work) {
    const transaction = (await this.#database).transaction(["results", "sound"], mode);
    const request = work(transaction.objectStore("results"), transaction.objectStore("sound"));
    return new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(request?.result);
      transaction.onabort = () => reject(transaction.error);
    });
  }

  /** `fill` gets a new draft. This gives its id, or null if it got no result. */
  async add(name, fill) {
    const draft = new Draft(this, name);
    const { id } = draft.record;
    const filled = fill(draft).then(() => draft.settled());
    // The lock hides it from other tabs, which could otherwise edit or delete it half made.
    // A browser that stores nothing refuses locks too.
    await Promise.all([filled, navigator.locks?.request(id, () => filled).catch(() => {})]);
    if (!draft.record.document) return null;
    if (!draft.isStored) this.#unstored.set(id, draft);
    return id;
  }

  /** The newest comes first. `onMore` is called when one that another tab is still making is ready. */
  async records(onMore) {
    const stored = await this.transact("readonly", (results) => results.getAll()).catch(() => []);
    const { held } = (await navigator.locks?.query().catch(() => null)) ?? { held: [] };
    const unready = held.filter((lock) => lock.mode === "exclusive").map((lock) => lock.name);
    for (const id of unready) navigator.locks.request(id, { mode: "shared" }, () => {}).then(onMore);
    const others = stored.filter(({ id }) => !this.#unstored.has(id) && !unready.includes(id));
    return [...others, ...[...this.#unstored.values()].map((draft) => draft.record)].sort((a, b) => b.made - a.made);
  }

  /** The record with its `sound` and whether it `isStored`, or null. */
  async get(id) {
    const draft = this.#unstored.get(id);
    if (draft) return { ...draft.record, sound: soundOf(draft.record, draft.parts), isStored: false };
    const record = await this.transact("readonly", (results) => results.get(id)).catch(() => null);
    if (!record) return null;
    const parts = await this.transact("readonly", (results, sound) => sound.getAll(partsOf(id)));
    return { ...record, sound: parts.length ? soundOf(record, parts) : null, isStored: true };
  }

  async remove(id) {
    const wasUnstored = this.#unstored.delete(id);
    try {
      await this.transact("readwrite", (results, sound) => {
        results.delete(id);
        sound.delete(partsOf(id));
      });
      forgetHistory(id);
    } catch (error) {
      if (!wasUnstored) throw error;
    }
  }
}
