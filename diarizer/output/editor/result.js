// The result that the editor works on, and how it maps to the JSON of `diarize`.
//
//   result:  { name, duration, speakers, turns, lines, hasChannels, hasScores, ofSound }
//   speaker: { id, name, channel, score }; no two have one name
//   turn:    { start, end, speaker, confidence }; `speaker` is an id, so a new name changes nothing else
//   line:    { start, end, speaker, text, words }; `lines` is null without a transcript, and `words` may be absent
//
// Turns and lines are in the order of their starts. Nothing is ever changed in place, so undoing keeps the old
// result, and a view can tell by identity what it must draw again.

import { toMillisecond } from "./time.js";

export const total = (numbers) => [...numbers].reduce((sum, each) => sum + each, 0);
export const inOrder = (spans) => spans.toSorted((a, b) => a.start - b.start);
export const middleOf = (span) => (span.start + span.end) / 2;
export const lengthOf = (span) => span.end - span.start;
export const overlapOf = (a, b) => Math.min(a.end, b.end) - Math.max(a.start, b.start);
export const speakerOf = (result, id) => result.speakers.find((speaker) => speaker.id === id);
export const nameOf = (result, id) => speakerOf(result, id).name;
export const ownTurns = (result, id) => result.turns.filter((turn) => turn.speaker === id);

/** What the list shows: the lines if there are any, and otherwise the turns. */
export const entriesOf = (result) => (result.lines?.length ? result.lines : result.turns);

/** The first of those with the highest measure, if there are any. */
export function best(candidates, measure) {
  return candidates.reduce((a, b) => (a === null || measure(b) > measure(a) ? b : a), null);
}

/** The span that holds this time or else lies nearest to it, if that is within so many seconds. */
export function nearest(spans, time, within = Infinity) {
  const distance = (span) => Math.max(span.start - time, time - span.end);
  const found = best(spans, (span) => -distance(span));
  return found && distance(found) <= within ? found : null;
}

/** The span that is heard at this time. Of several, that is the `preferred` one, or else the one that began last. */
export function heardAt(spans, time, preferred = null) {
  // A player lands a little before the time that it is sent to.
  const hasBegun = (span) => span.start <= time + 0.01;
  if (preferred && hasBegun(preferred) && time <= preferred.end) return preferred;
  return spans.findLast((span) => hasBegun(span) && time < span.end) ?? null;
}

/** Seconds for each speaker's id, in the order in which they first speak. */
export function talkTimes(result) {
  const seconds = new Map();
  for (const turn of result.turns) {
    seconds.set(turn.speaker, toMillisecond((seconds.get(turn.speaker) ?? 0) + lengthOf(turn)));
  }
  return seconds;
}

export function fromDocument({ recording, duration, turns, transcript, channels, scores, only_channel, mixed_tracks }) {
  // Names can be anything, such as "constructor", so they are never looked up in a plain object.
  const [channelOf, scoreOf] = [channels, scores].map((byName) => new Map(Object.entries(byName ?? {})));
  const names = [...new Set([...turns, ...(transcript ?? [])].map((span) => span.speaker))];
  const ids = new Map(names.map((name, id) => [name, id]));
  const withIds = (spans) => inOrder(spans).map((span) => ({ ...span, speaker: ids.get(span.speaker) }));
  return {
    name: recording,
    duration,
    speakers: names.map((name, id) => ({ id, name, channel: channelOf.get(name), score: scoreOf.get(name) })),
    turns: withIds(turns),
    lines: transcript ? withIds(transcript) : null,
    hasChannels: Boolean(channels),
    hasScores: Boolean(scores),
    // Which of the recording's sound was diarized. It is only passed on.
    ofSound: { ...(only_channel && { only_channel }), ...(mixed_tracks && { mixed_tracks }) },
  };
}

export function toDocument(result) {
  const withNames = (spans) => spans.map((span) => ({ ...span, speaker: nameOf(result, span.speaker) }));
  const byName = (field) => {
    const having = result.speakers.filter((speaker) => speaker[field] !== undefined);
    return Object.fromEntries(having.map((speaker) => [speaker.name, speaker[field]]));
  };
  const seconds = [...talkTimes(result)].map(([id, own]) => [nameOf(result, id), own]);
  return {
    version: 1,
    recording: result.name,
    duration: result.duration,
    speakers: Object.fromEntries(seconds),
    ...(result.hasChannels && { channels: byName("channel") }),
    ...result.ofSound,
    ...(result.hasScores && { scores: byName("score") }),
    turns: withNames(result.turns),
    ...(result.lines && { transcript: withNames(result.lines) }),
  };
}
