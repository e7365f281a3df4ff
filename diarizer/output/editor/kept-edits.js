// A result's edits in the browser's storage, so that they outlast the page.

import { History } from "./history.js";

// Those that the browser would not take, by identity. They outlast the editor at least, which the live page can close.
const unstored = new Map();

const keyOf = (identity) => `gmmspec edits ${identity}`;
export const isUnstored = (identity) => unstored.has(identity);

/** Whether closing the page would lose edits. */
export const areEditsAtRisk = () => [...unstored.values()].some((history) => history.count && !history.isExported);

/** It throws if the browser has no storage, or what is stored cannot be used. */
export function loadHistory(identity, original) {
  return unstored.get(identity) ?? new History(original, JSON.parse(localStorage.getItem(keyOf(identity))));
}

export function isStoredDifferent(identity, history) {
  try {
    return !unstored.has(identity) && ![null, JSON.stringify(history)].includes(localStorage.getItem(keyOf(identity)));
  } catch {
    return false;
  }
}

/** Whether the browser has it now. */
export function storeHistory(identity, history, mayWrite) {
  unstored.set(identity, history);
  if (!mayWrite) return false;
  try {
    localStorage.setItem(keyOf(identity), JSON.stringify(history));
  } catch {
    return false;
  }
  return unstored.delete(identity);
}

export function forgetHistory(identity) {
  unstored.delete(identity);
  localStorage.removeItem(keyOf(identity));
}

export const newIdentity = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
