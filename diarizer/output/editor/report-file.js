// A report as a file: taking its result and sound out, and putting others in. report.html shows where they lie.

import { newIdentity } from "./kept-edits.js";

export const MOST_SOUND_MB = 500; // Browsers fail to open a page that is much larger.
// Sound is coded in parts, since a string's length is limited. Both are whole groups of base64.
const PART_BYTES = 3 * 2 ** 20;
const PART_CHARACTERS = 4 * 2 ** 20;
const SOUND_MARK = "<!--sound-->";

function bytesOf(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

function base64Of(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** Gives { document, identity, sound }, where the sound is a Blob or null. The page is left without its sound. */
export function takeContents(page) {
  const holders = [...page.querySelectorAll("script.sound")];
  const parts = [];
  for (const holder of holders) {
    const coded = holder.textContent;
    for (let first = 0; first < coded.length; first += PART_CHARACTERS) {
      parts.push(bytesOf(coded.slice(first, first + PART_CHARACTERS)));
    }
    holder.remove();
  }
  const data = page.querySelector("#data");
  return {
    document: JSON.parse(data.textContent),
    identity: data.dataset.identity,
    sound: parts.length ? new Blob(parts, { type: holders[0].dataset.type }) : null,
  };
}

/** `blank` is the root element of any report that has not started and has no sound. */
export async function reportFile(blank, resultDocument, sound) {
  const page = blank.cloneNode(true);
  page.querySelector("title").textContent = `${resultDocument.recording}: who spoke when`;
  const data = page.querySelector("#data");
  data.textContent = JSON.stringify(resultDocument).replaceAll("<", "\\u003c");
  // It is another result, so the stored edits of this one must not be made on it again.
  data.dataset.identity = newIdentity();

  const holders = [];
  const type = sound?.type.replace(/[^\w/.+-]/g, "");
  for (let first = 0; first < sound?.size; first += PART_BYTES) {
    const coded = await base64Of(sound.slice(first, first + PART_BYTES));
    holders.push(new Blob([`<script class="sound" type="text/plain" data-type="${type}">${coded}</script>`]));
  }
  const [head, tail] = page.outerHTML.split(SOUND_MARK);
  return new Blob(["<!doctype html>\n", head, SOUND_MARK, ...holders, tail], { type: "text/html" });
}
