// The words of a line, and their times. A piece is a word whose text includes any space before it.

import { lengthOf } from "./result.js";
import { toMillisecond } from "./time.js";

// Chinese and Japanese have no spaces, so each of their characters counts as a word.
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}`;
const WORD = new RegExp(String.raw` ?(?:[${UNSPACED}]\p{P}*|[^ ${UNSPACED}]+)`, "gu");
// How far a correction looks ahead for words that it has left alone.
const LOOK_AHEAD = 50;

export const oneLine = (text) => text.replace(/[\s\p{Cc}]+/gu, " ").trim();

/** The pieces with their recognized times, or null if the line has none or they do not spell its text. */
export function timedPieces(line) {
  const text = oneLine(line.text);
  const pieces = [];
  let place = 0;
  for (const word of line.words ?? []) {
    const written = (text[place] === " " ? " " : "") + oneLine(word.text);
    if (!text.startsWith(written, place)) return null;
    pieces.push({ ...word, text: written });
    place += written.length;
  }
  return pieces.length && place === text.length ? pieces : null;
}

/** These texts share the span's time by their lengths. */
function spread(texts, span) {
  const total = texts.join("").length;
  const timeAfter = (characters) => toMillisecond(span.start + (lengthOf(span) * characters) / total);
  let place = 0;
  return texts.map((text) => {
    const start = timeAfter(place);
    place += text.length;
    return { start, end: timeAfter(place), text };
  });
}

const wordsIn = (text) => text.match(WORD) ?? [];

/** With estimated times, if the line has no others. */
export const piecesOf = (line) => timedPieces(line) ?? spread(wordsIn(oneLine(line.text)), line);

/** A line of these pieces. Estimated times are not stored, or they would pass for recognized ones. */
export function lineOf(pieces, speaker, isTimed) {
  const words = pieces.map((piece) => ({ ...piece, text: piece.text.trim() }));
  return {
    start: pieces.reduce((start, piece) => Math.min(start, piece.start), Infinity),
    end: pieces.reduce((end, piece) => Math.max(end, piece.end), 0),
    speaker,
    text: oneLine(pieces.map((piece) => piece.text).join("")),
    ...(isTimed && { words: words.filter((word) => word.text) }),
  };
}

/** How many words to pass over in each list to come to the nearest pair that is alike. All, if there is none. */
function distanceToMatch(old, typed) {
  for (let distance = 0; distance < LOOK_AHEAD; distance++) {
    // The most even shift comes first, since a word is more often replaced than added.
    const shifts = [...Array(distance + 1).keys()];
    shifts.sort((a, b) => Math.abs(2 * a - distance) - Math.abs(2 * b - distance));
    const inOld = shifts.find((i) => i < old.length && old[i].text.trim() === typed[distance - i]?.trim());
    if (inOld !== undefined) return [inOld, distance - inOld];
  }
  return [old.length, typed.length];
}

/** Pieces for a corrected text. Words that stay keep their times, and new ones take those of what they replace. */
export function retimed(pieces, text) {
  const old = pieces.flatMap((piece) => spread(wordsIn(piece.text), piece));
  const typed = wordsIn(text);
  const timed = [];
  while (typed.length) {
    const [dropped, added] = distanceToMatch(old, typed);
    const gone = old.splice(0, dropped);
    const fresh = typed.splice(0, added);
    if (gone.length === fresh.length) {
      timed.push(...gone.map((piece, index) => ({ ...piece, text: fresh[index] })));
    } else {
      // Words that replace nothing go into the gap between their neighbours.
      const start = gone[0]?.start ?? timed.at(-1)?.end ?? pieces[0].start;
      const end = gone.at(-1)?.end ?? old[0]?.start ?? start;
      timed.push(...spread(fresh, { start, end: Math.max(start, end) }));
    }
    if (typed.length) timed.push({ ...old.shift(), text: typed.shift() });
  }
  return timed;
}
