// Finding words, whatever their letter case and accents, and whatever punctuation stands between them.

import { oneLine } from "./words.js";

function folded(text) {
  const plain = text.normalize("NFD").replace(/[\u0300-\u036f]/g, "");
  return plain.toLowerCase().replaceAll("’", "'").replaceAll("ς", "σ");
}

function patternOf(sought) {
  const literal = folded(oneLine(sought)).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(literal.replaceAll(" ", String.raw`[\s\p{P}]+`), "gu");
}

export const contains = (text, sought) => patternOf(sought).test(folded(text));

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
