// A result as text in other programs' formats, as `diarize` writes them. Whatever a name or a line holds stays text.

import { entriesOf, lengthOf, nameOf, speakerOf, toDocument } from "./result.js";
import { clocksOf } from "./time.js";
import { oneLine } from "./words.js";

const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not take the file for UTF-8.

const asLines = (lines) => lines.map((line) => `${line}\n`).join("");
const captionOf = ({ name, text }) => (text ? `${name}: ${text}` : name);

function namedEntries(result) {
  return entriesOf(result).map((entry) => ({
    ...entry,
    name: oneLine(nameOf(result, entry.speaker)),
    text: oneLine(entry.text ?? ""),
  }));
}

function paragraphs(result) {
  const runs = [];
  for (const entry of namedEntries(result)) {
    const last = runs.at(-1);
    if (last?.name === entry.name) Object.assign(last, { end: entry.end, text: `${last.text} ${entry.text}`.trim() });
    else runs.push(entry);
  }
  return asLines(runs.map((each) => `[${clocksOf(each, 0).join(" - ")}] ${captionOf(each)}`));
}

function cell(value) {
  if (typeof value === "number") return value;
  // A spreadsheet would run what starts like a formula.
  const harmless = oneLine(value).replace(/^([=+@]|-.)/, "'$&");
  return `"${harmless.replaceAll('"', '""')}"`;
}

function csv(result) {
  const last = result.lines ? "text" : "confidence";
  const rows = namedEntries(result).map((each) => [result.name, each.start, each.end, each.name, each[last]]);
  const lines = rows.map((row) => row.map(cell).join(","));
  return BYTE_ORDER_MARK + asLines([`recording,start,end,speaker,${last}`, ...lines]);
}

function rttm(result) {
  const field = (words) => oneLine(words).replaceAll(" ", "_") || "_";
  const lines = result.turns.map((turn) => {
    const { name, channel = 1 } = speakerOf(result, turn.speaker);
    const [start, length, confidence] = [turn.start, lengthOf(turn), turn.confidence].map((each) => each.toFixed(3));
    return `SPEAKER ${field(result.name)} ${channel} ${start} ${length} <NA> <NA> ${field(name)} ${confidence} <NA>`;
  });
  return asLines(lines);
}

function cueTimes({ start, end }, point) {
  const written = (milliseconds) => {
    const hours = String(Math.floor(milliseconds / 3_600_000)).padStart(2, "0");
    return hours + new Date(milliseconds).toISOString().slice(13, 23).replace(".", point);
  };
  const first = Math.round(start * 1000);
  // Players drop a cue without length.
  return `${written(first)} --> ${written(Math.max(first + 1, Math.round(end * 1000)))}`;
}

function srt(result) {
  // SRT has no escapes, so look-alikes stand in for the characters that would start a tag.
  const alike = { "<": "\uff1c", ">": "\uff1e", "{": "\uff5b", "}": "\uff5d" };
  const cues = namedEntries(result).map((entry, index) => {
    const caption = captionOf(entry).replace(/[<>{}]/g, (character) => alike[character]);
    return `${index + 1}\n${cueTimes(entry, ",")}\n${caption}\n`;
  });
  return asLines(cues);
}

function vtt(result) {
  const escaped = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const cues = namedEntries(result).map(
    (entry) => `${cueTimes(entry, ".")}\n<v ${escaped(entry.name)}>${escaped(captionOf(entry))}\n`,
  );
  return asLines(["WEBVTT\n", ...cues]);
}

const json = (result) => `${JSON.stringify(toDocument(result), null, 1)}\n`;

/** By their suffixes. */
export const FORMATS = { csv, json, rttm, srt, txt: paragraphs, vtt };
