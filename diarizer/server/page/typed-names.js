// Carrying the names that the user has typed over to another result of the same sound.

import { rename } from "../../output/editor/edits.js";
import {
  best,
  fromDocument,
  lengthOf,
  nameOf,
  overlapOf,
  ownTurns,
  toDocument,
  total,
} from "../../output/editor/result.js";

/** Seconds. Both lists are in order, and neither overlaps itself. */
function timeTogether(ours, theirs) {
  let seconds = 0;
  for (let [i, j] = [0, 0]; i < ours.length && j < theirs.length;) {
    seconds += Math.max(overlapOf(ours[i], theirs[j]), 0);
    if (ours[i].end < theirs[j].end) i++;
    else j++;
  }
  return seconds;
}

/** `names` has one for every id. Two speakers may swap theirs, which one `rename` after another would make a merge. */
function renamedAtOnce(result, names) {
  const changed = [...names].filter(([id, name]) => name !== nameOf(result, id));
  // No typed name holds a line break.
  const unnamed = (speaker) =>
    names.get(speaker.id) === speaker.name ? speaker : { ...speaker, name: `\n${speaker.id}` };
  return changed.reduce((each, [id, name]) => rename(each, id, name), {
    ...result,
    speakers: result.speakers.map(unnamed),
  });
}

/**
 * The result with the typed names, and a note of any for which it has no speaker.
 *
 * Each of the `voices` is { turns, typed, labels }. A speaker who has one of its labels is that voice. Otherwise a
 * speaker and a voice are one if each shares more time with the other than with anybody else.
 */
export function withTypedNames(result, voices) {
  const together = (voice, speaker) => timeTogether(voice.turns, ownTurns(result, speaker.id));

  function voicesOf(speaker) {
    const labelled = voices.filter((voice) => voice.labels.includes(speaker.name));
    if (labelled.length) return labelled;
    const closest = best(voices, (voice) => together(voice, speaker));
    if (!closest || together(closest, speaker) === 0) return [];
    return best(result.speakers, (other) => together(closest, other)) === speaker ? [closest] : [];
  }

  const names = new Map();
  for (const speaker of result.speakers) {
    const named = voicesOf(speaker).filter((voice) => voice.typed);
    const longest = best(named, (voice) => total(voice.turns.map(lengthOf)));
    names.set(speaker.id, longest?.typed ?? speaker.name);
  }
  const unused = voices.map((voice) => voice.typed).filter((typed) => typed && ![...names.values()].includes(typed));
  const note = unused.length ? `This result has no speaker for ${[...new Set(unused)].join(", ")}.` : "";
  return { result: renamedAtOnce(result, names), note };
}

/** A new result of the same sound, with the names that an earlier one has. It takes documents, and gives { document, note }. */
export function withNamesFrom(earlierDocument, freshDocument) {
  const earlier = fromDocument(earlierDocument);
  const voices = earlier.speakers.map(({ id, name }) => ({
    turns: ownTurns(earlier, id),
    typed: /^speaker_\d+$/.test(name) ? null : name,
    labels: [], // Those of one run mean nothing in another.
  }));
  const { result, note } = withTypedNames(fromDocument(freshDocument), voices);
  return { document: toDocument(result), note };
}
