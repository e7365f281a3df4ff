// For test_edits.py. Each line of the input is a job, and each line of the output has the exports after its edits.

import { createInterface } from "node:readline";

import { FORMATS } from "../../../diarizer/output/editor/formats.js";
import { History } from "../../../diarizer/output/editor/history.js";
import { fromDocument } from "../../../diarizer/output/editor/result.js";

function frozen(value) {
  if (value instanceof Object) Object.values(value).forEach(frozen);
  return Object.freeze(value);
}

for await (const line of createInterface({ input: process.stdin })) {
  const { document, stored, steps } = JSON.parse(line);
  const history = new History(fromDocument(document), stored);
  for (const [name, ...values] of steps) {
    frozen(history.result);
    if (name in history) history[name](...values);
    else history.apply(name, ...values);
  }
  const exports = Object.entries(FORMATS).map(([suffix, write]) => [suffix, write(history.result)]);
  const ids = Object.fromEntries(history.result.speakers.map(({ id, name }) => [name, id]));
  console.log(JSON.stringify({ ...Object.fromEntries(exports), ids, stored: history, exportedAs: history.exportedAs }));
}
