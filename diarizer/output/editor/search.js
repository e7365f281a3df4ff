// Finding words, whatever their letter case, accents and punctuation.

import { oneLine } from "./words.js";

function folded(text) {
  const plain = text.normalize("NFD").replace(/[\u0300-\u036f]|\p{P}/gu, "");
  return plain.toLowerCase().replaceAll("ς", "σ");
}

export const contains = (text, sought) => folded(oneLine(text)).includes(folded(oneLine(sought)));

/** The start and end of each place in the text where the words are. */
export function placesOf(text, sought) {
  const wanted = folded(oneLine(sought));
  if (!wanted) return [];
  // Folding changes lengths, so each of its characters remembers where it came from.
  const origins = [];
  const ends = [];
  let searched = "";
  for (const { 0: character, index } of text.matchAll(/./gsu)) {
    searched += folded(character);
    while (origins.length < searched.length) origins.push(index);
    // An accent belongs to its letter, but a comma after a word is not part of it.
    if (searched && !/\p{P}/u.test(character)) ends[searched.length - 1] = index + character.length;
  }
  const places = [];
  for (let at = searched.indexOf(wanted); at >= 0; at = searched.indexOf(wanted, at + wanted.length)) {
    places.push([origins[at], ends[at + wanted.length - 1] ?? origins[at + wanted.length] ?? text.length]);
  }
  return places;
}
