// Going from turn to turn: through everybody's or one speaker's, by time or with the least confident first.
// During a search, the steps go through the lines that match.

import { setText } from "./dom.js";
import { ownTurns } from "./result.js";

const ORDERS = {
  time: (a, b) => a.start - b.start || a.end - b.end || a.speaker - b.speaker,
  confidence: (a, b) => a.confidence - b.confidence || ORDERS.time(a, b),
};

/** Gives the function that takes a step, of 1 or -1. */
export function setUpStepping(part, workspace) {
  const { player } = workspace;
  // The turn as it was when it was picked. An edit changes its confidence, but the walk must go on from its old place.
  let place = null;

  function walk() {
    const { result, filter } = workspace;
    const turns = filter.speaker === null ? result.turns : ownTurns(result, filter.speaker);
    return turns.toSorted(ORDERS[part("order").value]);
  }

  function show() {
    const [stops, picked] = workspace.isSearching ? [workspace.entries, workspace.line] : [walk(), workspace.turn];
    setText(part("count"), `${stops.indexOf(picked) + 1 || "–"} of ${stops.length}`);
    part("previous").disabled = part("next").disabled = !stops.length;
    part("order").disabled = workspace.isSearching;
  }

  function nextMatch(direction) {
    const lines = direction > 0 ? workspace.entries : workspace.entries.toReversed();
    const index = lines.indexOf(workspace.line);
    // A line that has just been corrected may match no longer.
    const isAhead = (line) => direction * (line.start - workspace.line?.start) > 0;
    return (index >= 0 ? lines[index + 1] : lines.find(isAhead)) ?? lines[0];
  }

  function nextTurn(direction) {
    const order = part("order").value;
    const turns = direction > 0 ? walk() : walk().reverse();
    const from = order === "time" ? (workspace.turn ?? place) : place;
    // With nothing picked, a walk by time starts at the playhead.
    const isAhead = (turn) =>
      direction * (from ? ORDERS[order](turn, from) : order === "time" ? turn.start - player.position : 0) > 0;
    const isFresh = !from && player.position === 0;
    return (!isFresh && turns.find(isAhead)) || turns[0];
  }

  function step(direction) {
    const entry = workspace.isSearching ? nextMatch(direction) : nextTurn(direction);
    if (!entry) return;
    workspace.pickEntry(entry);
    player.seek(entry.start);
    player.play(entry.end);
  }

  workspace.on("pick", () => (place = workspace.turn));
  workspace.on("result pick filter", show);
  part("order").onchange = () => {
    workspace.pickTurn(null);
    if (part("order").value === "confidence") step(1);
  };
  part("previous").onclick = () => step(-1);
  part("next").onclick = () => step(1);
  return step;
}
