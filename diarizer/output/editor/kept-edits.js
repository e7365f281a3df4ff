// A result's edits in the browser's storage, so that they outlast the page.

import { History } from "./history.js";

export const keyOf = (identity) => `gmmspec edits ${identity}`;

/** It throws if the browser has no storage, or what is stored cannot be used. */
export const loadHistory = (identity, original) =>
  new History(original, JSON.parse(localStorage.getItem(keyOf(identity))));

/** Whether the browser took it. */
export function storeHistory(identity, history) {
  try {
    localStorage.setItem(keyOf(identity), JSON.stringify(history));
    return true;
  } catch {
    return false;
  }
}

export const forgetHistory = (identity) => localStorage.removeItem(keyOf(identity));

export const newIdentity = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
