// The bar of tools for the picked turn and line.

import { colour, setText } from "./dom.js";
import { nameOf } from "./result.js";
import { clock, secondsIn } from "./time.js";

const EDGES = ["start", "end"];

export function setUpTools(part, workspace, actions, fixWords) {
  const { player } = workspace;

  function show() {
    const { result, turn, line } = workspace;
    const picked = turn ?? line;
    setText(part("picked"), picked ? nameOf(result, picked.speaker) : "Pick a turn");
    setText(part("sure"), turn ? `${Math.floor(turn.confidence * 100)}% sure` : "");
    if (picked) colour(part("tools"), picked.speaker);
    else part("tools").style.removeProperty("--colour");
    for (const edge of EDGES) part(edge).value = turn ? clock(turn[edge], 2) : "";
    for (const name of ["give-turn", "remove", ...EDGES]) part(name).disabled = !turn;
    for (const name of ["give-line", "fix-words"]) {
      part(name).disabled = !line;
      part(name).hidden = !result.lines?.length;
    }
    part("split").disabled = !result.turns.length;
    showPlayable();
  }

  function showPlayable() {
    part("play-turn").disabled = !(workspace.turn ?? workspace.line) || !player.canPlay;
  }

  workspace.on("result pick", show);
  player.addEventListener("state", showPlayable);

  part("play-turn").onclick = () => {
    const { start, end } = workspace.turn ?? workspace.line;
    player.seek(start);
    player.play(end);
  };
  part("give-turn").onclick = () => actions.give("turn");
  part("give-line").onclick = () => actions.give("line");
  part("split").onclick = () => actions.split();
  part("remove").onclick = () => actions.remove();
  part("fix-words").onclick = () => fixWords(workspace.line);
  for (const edge of EDGES) {
    part(edge).onchange = ({ target }) => {
      const time = secondsIn(target.value);
      if (time === null) workspace.say("Type a time like 1:23.45, or in seconds.");
      else actions.moveEdge(edge, time);
      show();
    };
    part(edge).onkeydown = ({ key, target }) => {
      if (key === "Enter") target.blur();
    };
  }
}
