// Finding words, whatever their letter case and accents, and whatever punctuation stands between them.

import { oneLine } from "./words.js";

function folded(text) {
  const plain = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return plain.toLowerCase().replace(/[‘’]/g, "'").replace(/[“”„]/g, '"').replaceAll("ς", "σ");
}

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const anySpelling = (word) => [...word].map(literal).join(String.raw`\p{P}*`);
const ANY_GAP = String.raw`[\s\p{P}]+`;
// Only some scripts put gaps between their words.
const WORD_PART = String.raw`[\p{Lu}\p{Ll}\p{N}]`;
const asWholeWord = (pattern) => `(?<!${WORD_PART})${pattern}(?!${WORD_PART})`;

/** "e-mail" finds "e mail" and "email", but "I'll" does not find "will". */
function anyWriting(word) {
  const parts = word.split(/\p{P}+/u).filter(Boolean);
  const apart = parts.map(anySpelling).join(ANY_GAP);
  return parts.length > 1 ? `(?:${apart}|${asWholeWord(anySpelling(parts.join("")))})` : apart;
}

/** Nobody can guess a recognizer's punctuation, so only that at either end counts, as in "why?" or "5%". */
function patternOf(sought) {
  const [, opening, middle, closing] = folded(oneLine(sought)).match(/^(\p{P}*)(.*?)(\p{P}*)$/su);
  const words = middle.split(/\s+/u).map(anyWriting).filter(Boolean);
  return new RegExp(literal(opening) + words.join(ANY_GAP) + literal(closing), "gu");
}

export function linesWith(lines, sought) {
  const pattern = patternOf(sought);
  return lines.filter((line) => folded(line.text).search(pattern) >= 0);
}

/** The start and end of each place in the text where the words are. */
export function placesOf(text, sought) {
  if (!folded(oneLine(sought))) return [];
  // Folding changes lengths, so each of its characters remembers where it came from.
  const origins = [];
  let searched = "";
  for (const { 0: character, index } of text.matchAll(/./gsu)) {
    searched += folded(character);
    while (origins.length < searched.length) origins.push(index);
  }
  const placeOf = ({ 0: found, index }) => [origins[index], origins[index + found.length] ?? text.length];
  return [...searched.matchAll(patternOf(sought))].map(placeOf);
}
