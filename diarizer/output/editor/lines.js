// How the transcript follows a change to the turns. Each function gives new lines.

import { inOrder, lengthOf, middleOf, overlapOf } from "./result.js";
import { lineOf, piecesOf, timedPieces } from "./words.js";

const MOST_PAUSE = 1; // Seconds between words that have moved and the line that they join.

export const holds = (span, words) => span.start <= middleOf(words) && middleOf(words) < span.end;

/** The line in runs of words that are `inside` the span or not. Without `pieces`, it goes where most of it lies. */
function runsOf(line, pieces, span) {
  const runs = [];
  for (const piece of pieces ?? []) {
    const inside = holds(span, piece);
    if (runs.at(-1)?.inside === inside) runs.at(-1).pieces.push(piece);
    else runs.push({ inside, pieces: [piece] });
  }
  const isMostlyInside = holds(span, line) && overlapOf(span, line) >= lengthOf(line) / 2;
  if (runs.length < 2) return [{ inside: runs[0]?.inside ?? isMostlyInside, line }];
  const isTimed = Boolean(timedPieces(line));
  return runs.map((run) => ({ inside: run.inside, line: lineOf(run.pieces, line.speaker, isTimed) }));
}

/** One speaker's words in a span are replaced by what `change` makes of them: a list of lines. */
function withWordsChanged(lines, speaker, span, change, piecesIn = timedPieces) {
  const changed = lines?.flatMap((line) => {
    if (line.speaker !== speaker || overlapOf(line, span) < 0) return [line];
    return runsOf(line, piecesIn(line), span).flatMap((run) => (run.inside ? change(run.line) : [run.line]));
  });
  return changed ? inOrder(changed) : null;
}

export function withWordsGiven(lines, span, from, to) {
  return withWordsChanged(lines, from, span, (line) => [{ ...line, speaker: to }]);
}

export function withoutWords(lines, span, speaker) {
  return withWordsChanged(lines, speaker, span, () => []);
}

/** A line is cut even if its words' times must be estimated, because that is what the user asks for. */
export function withLinesCut(lines, time, speaker) {
  return withWordsChanged(lines, speaker, { start: time, end: Infinity }, (line) => [line], piecesOf);
}

function asOne(first, second) {
  const [head, tail] = [first, second].map(timedPieces);
  if (!head || !tail || first.speaker !== second.speaker || second.start - first.end > MOST_PAUSE) return null;
  return lineOf([...head, { ...tail[0], text: ` ${tail[0].text}` }, ...tail.slice(1)], first.speaker, true);
}

/**
 * As `withWordsGiven`, but words that cross a boundary join the line on its other side.
 * `side` is 1 if that line comes after them, and -1 if it comes before.
 */
export function withWordsHandedOver(lines, span, from, to, side) {
  const moved = [];
  const given = withWordsChanged(lines, from, span, (line) => {
    moved.push({ ...line, speaker: to });
    return moved.slice(-1);
  });
  if (!moved.length) return lines;
  const first = side > 0 ? given.indexOf(moved.at(-1)) : given.indexOf(moved[0]) - 1;
  const both = given[first] && given[first + 1] && asOne(given[first], given[first + 1]);
  return both ? given.toSpliced(first, 2, both) : given;
}
