// Finding words, whatever their letter case and accents.

import { oneLine } from "./words.js";

function folded(text) {
  const plain = text.normalize("NFD").replace(/[\u0300-\u036f]/g, "");
  return plain.toLowerCase().replaceAll("’", "'").replaceAll("ς", "σ");
}

export const contains = (text, sought) => folded(oneLine(text)).includes(folded(oneLine(sought)));

/** The start and end of each place in the text where the words are. */
export function placesOf(text, sought) {
  const wanted = folded(oneLine(sought));
  if (!wanted) return [];
  // Folding changes lengths, so each of its characters remembers where it came from.
  const origins = [];
  let searched = "";
  for (const { 0: character, index } of text.matchAll(/./gsu)) {
    searched += folded(character);
    while (origins.length < searched.length) origins.push(index);
  }
  const places = [];
  for (let at = searched.indexOf(wanted); at >= 0; at = searched.indexOf(wanted, at + wanted.length)) {
    places.push([origins[at], origins[at + wanted.length] ?? text.length]);
  }
  return places;
}
