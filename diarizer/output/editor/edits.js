// The edits. Each takes a result and gives a new one, or the same if nothing changes.
// Their other arguments are plain values, with turns and lines as indices, so that an edit can be stored.

import { holds, withLinesCut, withoutWords, withWordsGiven, withWordsHandedOver } from "./lines.js";
import { inOrder, lengthOf, nameOf, overlapOf, ownTurns, speakerOf } from "./result.js";
import { toMillisecond } from "./time.js";
import { lineOf, oneLine, piecesOf, retimed, timedPieces } from "./words.js";

// In seconds.
export const SHORTEST_TURN = 0.05;
const ROUNDING = 1e-6;
const SHARED_BOUNDARY = 0.02; // Two turns that are no further apart have one boundary.
const MARGIN = 0.5; // A turn can begin so much before its words, or after.

const speakerNamed = (result, name) => result.speakers.find((speaker) => oneLine(speaker.name) === oneLine(name));

function withSpeakerChanged(result, id, fields) {
  return { ...result, speakers: result.speakers.map((each) => (each.id === id ? { ...each, ...fields } : each)) };
}

/** The result in which this name is ready to take speech from another speaker, and the name's id. */
function withTaker(result, name, from) {
  const { channel } = speakerOf(result, from);
  const known = speakerNamed(result, name);
  if (!known) {
    const id = Math.max(...result.speakers.map((speaker) => speaker.id)) + 1;
    return [{ ...result, speakers: [...result.speakers, { id, name, channel }] }, id];
  }
  // Whoever gets two channels has none.
  return [withSpeakerChanged(result, known.id, channel === known.channel ? {} : { channel: undefined }), known.id];
}

/** Whoever is left with neither turns nor words is gone. */
function withSpeech(result, turns, lines) {
  const heard = new Set([...turns, ...(lines ?? [])].map((span) => span.speaker));
  return { ...result, speakers: result.speakers.filter(({ id }) => heard.has(id)), turns: inOrder(turns), lines };
}

/** Nobody overlaps with themselves, so each added turn joins those of its speaker that it touches. */
function withAdded(turns, added) {
  const speaker = added[0]?.speaker;
  const isAdded = new Set(added);
  const own = [];
  let addedUntil = -Infinity;
  for (const turn of inOrder([...turns.filter((each) => each.speaker === speaker), ...added])) {
    const last = own.at(-1);
    // Two old turns that touch were split on purpose.
    const reach = isAdded.has(turn) ? last?.end : addedUntil;
    if (last && turn.start < reach + ROUNDING) {
      const longer = lengthOf(turn) > lengthOf(last) ? turn : last;
      own[own.length - 1] = { ...longer, start: last.start, end: Math.max(last.end, turn.end) };
    } else own.push(turn);
    if (isAdded.has(turn)) addedUntil = Math.max(addedUntil, turn.end);
  }
  return [...turns.filter((each) => each.speaker !== speaker), ...own];
}

/** The time whose words belong to this turn. Words can lie outside all turns, and then go with the nearest. */
function reachOf(result, turn) {
  const own = ownTurns(result, turn.speaker);
  const [before, after] = [-1, 1].map((step) => own[own.indexOf(turn) + step]);
  return {
    start: before ? (before.end + turn.start) / 2 : -Infinity,
    end: after ? (turn.end + after.start) / 2 : Infinity,
  };
}

export function merge(result, id, into) {
  if (id === into) return result;
  const [ready] = withTaker(result, nameOf(result, into), id);
  const given = (span) => (span.speaker === id ? { ...span, speaker: into } : span);
  const others = result.turns.filter((turn) => turn.speaker !== id);
  return withSpeech(ready, withAdded(others, ownTurns(result, id).map(given)), result.lines?.map(given) ?? null);
}

/** One name is one speaker, so a name that is taken merges the two. */
export function rename(result, id, name) {
  if (!oneLine(name)) return result;
  const namesake = speakerNamed(result, oneLine(name));
  if (namesake) return merge(result, id, namesake.id);
  // A score says how well the speaker matched the old name.
  return withSpeakerChanged(result, id, { name: oneLine(name), score: undefined });
}

/** Whoever corrects a result is sure of the correction. */
const givenTurn = ({ start, end }, speaker) => ({ start, end, speaker, confidence: 1 });

export function giveTurn(result, index, name) {
  const turn = result.turns[index];
  if (["", oneLine(nameOf(result, turn.speaker))].includes(oneLine(name))) return result;
  const [ready, to] = withTaker(result, oneLine(name), turn.speaker);
  const turns = withAdded(result.turns.toSpliced(index, 1), [givenTurn(turn, to)]);
  return withSpeech(ready, turns, withWordsGiven(result.lines, reachOf(result, turn), turn.speaker, to));
}

/** Its speaker's speech in its time goes with it, and so does a scrap of a turn that would be left without words. */
export function giveLine(result, index, name) {
  const line = result.lines[index];
  if (["", oneLine(nameOf(result, line.speaker))].includes(oneLine(name))) return result;
  const [ready, to] = withTaker(result, oneLine(name), line.speaker);
  const lines = result.lines.with(index, { ...line, speaker: to });
  const hasWords = (part) =>
    lines.some(
      (other) =>
        other.speaker === part.speaker &&
        overlapOf(other, part) >= 0 &&
        piecesOf(other).some((piece) => holds(part, piece)),
    );
  const stays = (part) => lengthOf(part) > MARGIN || (lengthOf(part) > 0 && hasWords(part));

  const given = [];
  const turns = result.turns.flatMap((turn) => {
    if (turn.speaker !== line.speaker || overlapOf(turn, line) <= 0) return [turn];
    const [before, after] = [
      { ...turn, end: line.start },
      { ...turn, start: line.end },
    ];
    const start = stays(before) ? line.start : turn.start;
    const end = stays(after) ? line.end : turn.end;
    given.push(givenTurn({ start, end }, to));
    return [before, after].filter(stays);
  });
  return withSpeech(ready, withAdded(turns, given), lines);
}

export function split(result, index, time) {
  const turn = result.turns[index];
  const at = toMillisecond(time);
  if (Math.min(at - turn.start, turn.end - at) < SHORTEST_TURN) return result;
  const turns = result.turns.toSpliced(index, 1, { ...turn, end: at }, { ...turn, start: at });
  return withSpeech(result, turns, withLinesCut(result.lines, at, turn.speaker));
}

/** For what is not speech at all. Its words go too. */
export function removeTurn(result, index) {
  const turn = result.turns[index];
  const reach = reachOf(result, turn);
  const span = { start: Math.max(reach.start, turn.start - MARGIN), end: Math.min(reach.end, turn.end + MARGIN) };
  return withSpeech(result, result.turns.toSpliced(index, 1), withoutWords(result.lines, span, turn.speaker));
}

/**
 * Move the `edge` of a turn, "start" or "end". The next turn on that side gives way, and follows if the two touch.
 * Speakers on different channels have no boundary with each other.
 */
export function moveBoundary(result, index, edge, time) {
  const turn = result.turns[index];
  const [facing, direction] = edge === "end" ? ["start", 1] : ["end", -1];
  // In seconds outwards from the edge, so that both edges have one rule.
  const outwards = (seconds) => direction * (seconds - turn[edge]);
  const channels = new Map(result.speakers.map(({ id, channel }) => [id, channel]));
  const isApart = (other) => {
    const [ours, theirs] = [turn, other].map(({ speaker }) => channels.get(speaker));
    return ours !== undefined && theirs !== undefined && ours !== theirs;
  };
  const [neighbour, ...further] = result.turns
    .filter((other) => other !== turn && !isApart(other) && outwards(other[facing]) >= -SHARED_BOUNDARY)
    .sort((a, b) => outwards(a[facing]) - outwards(b[facing]));
  const isShared = neighbour && outwards(neighbour[facing]) <= SHARED_BOUNDARY;

  // No turn vanishes, and none runs into another of its own speaker.
  const ownNext = further.find((other) => other.speaker === turn.speaker);
  const most = Math.min(
    outwards(edge === "end" ? result.duration : 0),
    neighbour ? outwards(neighbour[edge]) - SHORTEST_TURN : Infinity,
    ownNext ? outwards(ownNext[facing]) : Infinity,
  );
  const least = SHORTEST_TURN - lengthOf(turn);
  const shift = Math.min(Math.max(outwards(time), Math.min(least, 0)), Math.max(most, 0));
  if (Math.abs(shift) < 0.001) return result;

  const at = toMillisecond(turn[edge] + direction * shift);
  const moved = { ...turn, [edge]: at };
  const others = result.turns.filter((other) => other !== turn);
  if (!neighbour || (!isShared && shift <= outwards(neighbour[facing]))) {
    return withSpeech(result, [...others, moved], result.lines);
  }

  const [loser, taker] = shift > 0 ? [neighbour, turn] : [turn, neighbour];
  // The loser's words that lie a little beyond its old edge must not be left behind.
  const reach = reachOf(result, loser);
  const side = Math.sign(taker.start - loser.start);
  const span =
    side > 0
      ? { start: at, end: Math.min(reach.end, loser.end + MARGIN) }
      : { start: Math.max(reach.start, loser.start - MARGIN), end: at };
  const lines = withWordsHandedOver(result.lines, span, loser.speaker, taker.speaker, side);
  // A neighbour that grows can meet a turn of its speaker who had put a word in.
  const following = { ...neighbour, [facing]: at };
  const rest = others.filter((other) => other !== neighbour);
  const isMet = rest.some((other) => other.speaker === neighbour.speaker && overlapOf(other, following) > 0);
  return withSpeech(result, [...(isMet ? withAdded(rest, [following]) : [...rest, following]), moved], lines);
}

/** A line without text is removed. */
export function fixWords(result, index, typed) {
  const line = result.lines[index];
  const text = oneLine(typed);
  if (text === oneLine(line.text)) return result;
  if (!text) return withSpeech(result, result.turns, result.lines.toSpliced(index, 1));
  const pieces = timedPieces(line);
  const words = pieces && lineOf(retimed(pieces, text), line.speaker, true).words;
  const fixed = { start: line.start, end: line.end, speaker: line.speaker, text, ...(words && { words }) };
  return { ...result, lines: result.lines.with(index, fixed) };
}

export const EDITS = { fixWords, giveLine, giveTurn, merge, moveBoundary, removeTurn, rename, split };
