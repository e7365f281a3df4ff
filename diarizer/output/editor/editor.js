// The editor, put together from its parts. Both the report and the live page open it.

import { Actions } from "./actions.js";
import { byId, counted, finishTyping, setText } from "./dom.js";
import { setUpExports } from "./exporting.js";
import { areEditsAtRisk } from "./kept-edits.js";
import { setUpKeys } from "./keys.js";
import { setUpList } from "./listing.js";
import { Player } from "./player.js";
import { fromDocument, talkTimes, total } from "./result.js";
import { SpeakerList } from "./speaker-list.js";
import { setUpStepping } from "./stepping.js";
import { clock } from "./time.js";
import { setUpTools } from "./tools.js";
import { setUpTransport } from "./transport.js";
import { Workspace } from "./workspace.js";

function setUpHeader(part, workspace) {
  workspace.on("result", () => {
    const { result, history } = workspace;
    const speech = total(talkTimes(result).values());
    const speakers = counted(result.speakers.length, "speaker");
    setText(part("title"), result.name);
    part("title").title = result.name;
    setText(part("facts"), `${speakers} · ${clock(speech)} of speech in ${clock(result.duration)}`);
    part("undo").disabled = part("undo-all").disabled = !history.count;
    part("redo").disabled = !history.canRedo;
  });
  workspace.on("notice", ({ detail }) => (part("notice").textContent = detail));
  part("undo").onclick = () => workspace.travel("undo");
  part("redo").onclick = () => workspace.travel("redo");
  part("undo-all").onclick = () => workspace.travel("undoAll");
  part("help").onclick = () => part("keys").showModal();
  // A narrow screen has room for the list or for the panel.
  part("panel-toggle").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true");
}

function setUpSpeakers(part, workspace, actions, step) {
  const listen = (speaker) => {
    if (workspace.filter.speaker !== speaker) workspace.setFilter({ speaker });
    step(1);
  };
  const list = new SpeakerList(part("speakers"), (id, name) => actions.rename(id, name), [
    { text: "Listen", label: (name) => `Listen to the next turn of ${name}`, run: listen },
    { text: "Merge…", label: (name) => `Merge ${name} into another speaker`, run: (id) => actions.merge(id) },
  ]);
  workspace.on("result", () => list.show(workspace.result));
}

function askIfAtRisk(event) {
  finishTyping();
  if (areEditsAtRisk()) event.preventDefault();
}

function guardEdits(workspace, signal) {
  addEventListener("pagehide", finishTyping, { signal });
  // A page that comes back from the browser's history, or a tab in another process, can have missed "storage".
  for (const type of ["storage", "pageshow", "focus"]) addEventListener(type, () => workspace.reload(), { signal });
  // It stays when the editor is closed, as the edits do.
  addEventListener("beforeunload", askIfAtRisk);
}

/**
 * Fill `root` with the editor, and give the function that closes it.
 *
 * contents: the result's `document`, its `sound` as a Blob or null, and the `identity` under which its edits are kept.
 * blankReport: for exporting the page, as `reportFile` takes it.
 * isOnlyCopy: whether no file has the result yet.
 */
export function openEditor(root, contents, blankReport, isOnlyCopy = false) {
  root.replaceChildren(byId("editor-parts").content.cloneNode(true));
  // The player tells of its state a moment later, by when the page may hold another editor or none.
  const parts = new Map([...root.querySelectorAll("[id]")].map((node) => [node.id, node]));
  const part = (id) => parts.get(id);
  const closing = new AbortController();
  const player = new Player(part("audio"), contents.document.duration);
  const workspace = new Workspace(fromDocument(contents.document), contents.identity, player);
  const actions = new Actions(workspace, part("chooser"));

  function fixWords(line, selection = null) {
    if (line?.text === undefined) return;
    player.pause();
    if (!workspace.entries.includes(line)) workspace.setFilter({ speaker: null, sought: "" });
    part("panel-toggle").ariaExpanded = false;
    list.editWords(line, selection, (text) => actions.fixWords(line, text));
  }

  setUpHeader(part, workspace);
  const timeline = setUpTransport(part, workspace, (edge, time) => actions.moveEdge(edge, time));
  const list = setUpList(part, workspace, fixWords);
  setUpSpeakers(part, workspace, actions, setUpStepping(part, workspace));
  setUpTools(part, workspace, actions, fixWords);
  setUpExports(part, workspace, blankReport, isOnlyCopy);
  setUpKeys(part, workspace, actions, closing.signal);
  guardEdits(workspace, closing.signal);
  for (const button of root.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();

  workspace.dispatchEvent(new Event("result"));
  player.load(contents.sound);
  if (workspace.unreadable) workspace.say(`No earlier edits could be read: ${workspace.unreadable}`);
  else if (workspace.history.count) workspace.say("Your earlier edits are back.");

  return () => {
    finishTyping();
    closing.abort();
    player.load(null);
    timeline.close();
    root.replaceChildren();
  };
}
