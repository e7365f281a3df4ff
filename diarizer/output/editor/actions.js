// The edits as the user asks for them: on what is picked, with a question first or a notice after.

import { chooseSpeaker } from "./chooser.js";
import { heardAt, middleOf, nameOf } from "./result.js";
import { clock, clocksOf } from "./time.js";
import { oneLine } from "./words.js";

function unusedLabel({ speakers }) {
  const names = new Set(speakers.map((speaker) => speaker.name));
  let number = speakers.length + 1;
  while (names.has(`speaker_${number}`)) number++;
  return `speaker_${number}`;
}

export class Actions {
  #workspace;
  #dialog;

  constructor(workspace, dialog) {
    this.#workspace = workspace;
    this.#dialog = dialog;
    // Its question can be about something that another tab has just changed.
    workspace.on("result", () => dialog.close());
  }

  rename(id, name) {
    const workspace = this.#workspace;
    const before = workspace.result;
    if (!workspace.edit("rename", id, name)) return;
    const isMerge = workspace.result.speakers.length < before.speakers.length;
    workspace.say(`${nameOf(before, id)} is ${isMerge ? "merged into" : "now"} ${oneLine(name)}.`);
  }

  merge(id) {
    const { result } = this.#workspace;
    const speakers = result.speakers.filter((speaker) => speaker.id !== id);
    if (!speakers.length) return this.#workspace.say("There is no other speaker.");
    const onChosen = (name) => {
      this.#workspace.edit("merge", id, speakers.find((speaker) => speaker.name === name).id);
      this.#workspace.say(`${nameOf(result, id)} is merged into ${name}.`);
    };
    chooseSpeaker(this.#dialog, { question: `Merge ${nameOf(result, id)} into`, speakers, onChosen });
  }

  /** `kind` is "turn" or "line". Without a name, it asks for one. */
  give(kind, name = null) {
    const workspace = this.#workspace;
    const { result, [kind]: picked } = workspace;
    if (!picked) return;
    const [edit, spans] = kind === "turn" ? ["giveTurn", result.turns] : ["giveLine", result.lines];
    const onChosen = (chosen) => {
      const before = workspace.turn;
      if (!workspace.edit(edit, spans.indexOf(picked), chosen)) return;
      const { turn } = workspace;
      const hasGrown = turn && before && (turn.start < before.start || turn.end > before.end);
      const joined = hasGrown ? ` It is now part of ${clocksOf(turn, 0).join(" – ")}; Undo parts them again.` : "";
      workspace.say(`The ${kind} at ${clock(picked.start)} went to ${oneLine(chosen)}.${joined}`);
    };
    if (name !== null) return onChosen(name);
    workspace.player.pause();
    chooseSpeaker(this.#dialog, {
      question: `Give the ${kind} at ${clock(picked.start)} to`,
      speakers: result.speakers.filter((speaker) => speaker.id !== picked.speaker),
      newName: unusedLabel(result),
      onChosen,
    });
  }

  /** At the playhead. The second part is then picked, since that is mostly the one to give away. */
  split() {
    const workspace = this.#workspace;
    workspace.player.pause();
    const { position } = workspace.player;
    const turn = heardAt(workspace.result.turns, position, workspace.turn);
    if (!turn || !workspace.edit("split", workspace.result.turns.indexOf(turn), position)) {
      return workspace.say("To split a turn, put the playhead inside it: pause there, or click a word.");
    }
    const { turns } = workspace.result;
    workspace.pickTurn(turns.find(({ speaker, end }) => speaker === turn.speaker && end === turn.end));
    workspace.say(`The turn is split at ${clock(position, 2)}.`);
  }

  moveEdge(edge, time) {
    const workspace = this.#workspace;
    if (!workspace.turn) return;
    workspace.edit("moveBoundary", workspace.result.turns.indexOf(workspace.turn), edge, time);
    const reached = workspace.turn[edge];
    const reason = Math.abs(reached - time) > 0.01 ? ", which is as far as it can go" : "";
    workspace.say(`The turn ${edge}s at ${clock(reached, 2)}${reason}.`);
  }

  /** To the playhead. */
  moveNearerEdge() {
    const { turn, player } = this.#workspace;
    if (!turn) return this.#workspace.say("To move an end of a turn, pick the turn first.");
    this.moveEdge(player.position < middleOf(turn) ? "start" : "end", player.position);
  }

  remove() {
    const { result, turn } = this.#workspace;
    if (!turn) return;
    // If the sound went on, a second press would mean the turn before.
    this.#workspace.player.pause();
    this.#workspace.edit("removeTurn", result.turns.indexOf(turn));
    this.#workspace.say(
      `The turn at ${clock(turn.start)} is removed${result.lines?.length ? ", with its words" : ""}.`,
    );
  }

  fixWords(line, text) {
    const workspace = this.#workspace;
    const index = workspace.result.lines.indexOf(line);
    if (index >= 0 && workspace.edit("fixWords", index, text)) {
      workspace.say(`The line at ${clock(line.start)} is ${oneLine(text) ? "corrected" : "removed"}.`);
    }
  }
}
