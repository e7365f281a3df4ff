// The list of entries, with the controls that narrow it down to one speaker or to some words.

import { counted, element, setText } from "./dom.js";
import { EntryList } from "./entry-list.js";
import { entriesOf, heardAt, nearest } from "./result.js";

const SEARCH_DELAY_MS = 200; // One letter matches thousands of lines, which take long to draw.
const MARK_LINGERS = 0.5; // Seconds. A turn goes on for a moment after its last word.

export function setUpList(part, workspace, fixWords) {
  const { player } = workspace;
  const list = new EntryList(part("entries"), {
    onClick(entry, wordTime) {
      if (wordTime !== null) return player.seek(wordTime);
      workspace.pickEntry(entry);
      player.seek(entry.start);
      player.play();
    },
    onDoubleClick: fixWords,
    onFocus: goTo,
  });

  function goTo(entry) {
    workspace.pickEntry(entry);
    player.seek(entry.start);
  }

  function showHeard(mustReveal) {
    const entries = entriesOf(workspace.result);
    const heard =
      [0, MARK_LINGERS].map((ago) => heardAt(entries, player.position - ago, workspace.entry)).find(Boolean) ?? null;
    list.showHeard(heard, mustReveal);
    // After a jump into a pause, the list still goes there.
    if (mustReveal && !heard) list.reveal(nearest(entries, player.position));
  }

  function showList() {
    const { result, entries, filter } = workspace;
    const all = entriesOf(result);
    const noun = all === result.turns ? "turn" : "line";
    list.show(result, entries, filter.sought);
    list.showPicked(workspace.entry);
    showHeard(false);
    part("entries").ariaLabel = noun === "line" ? "Transcript" : "Turns";
    part("search").hidden = noun === "turn";
    part("shown").hidden = entries.length === all.length && all.length > 0;
    part("show-all").hidden = !all.length;
    const count = `${entries.length.toLocaleString("en")} of ${counted(all.length, noun)}`;
    setText(part("shown-count"), all.length ? count : "No speech was found.");

    const options = result.speakers.map(({ id, name }) => element("option", { value: id }, name));
    part("filter").replaceChildren(element("option", { value: "" }, "Everybody"), ...options);
    part("filter").value = filter.speaker ?? "";
  }

  workspace.on("result filter", showList);
  workspace.on("filter", () => {
    part("search").value = workspace.filter.sought;
    list.reveal(workspace.entry);
  });
  workspace.on("pick", () => {
    list.showPicked(workspace.entry);
    list.reveal(workspace.entry);
  });
  player.addEventListener("seek", () => showHeard(true));
  player.addEventListener("move", () => showHeard(false));

  part("filter").onchange = ({ target }) =>
    workspace.setFilter({ speaker: target.value ? Number(target.value) : null });
  part("show-all").onclick = () => workspace.setFilter({ speaker: null, sought: "" });
  let typingPause = 0;
  const search = () => {
    clearTimeout(typingPause);
    workspace.setFilter({ sought: part("search").value });
  };
  part("search").oninput = () => {
    clearTimeout(typingPause);
    typingPause = setTimeout(search, SEARCH_DELAY_MS);
  };
  part("search").onkeydown = (event) => {
    if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    search();
    // Leaving the box gives the other keys back, to pause a match or to fix it.
    if (event.key === "Escape") part("search").blur();
    else part(event.shiftKey ? "previous" : "next").click();
  };
  // The list is one stop for the Tab key, and the arrows move inside it.
  part("entries").addEventListener("keydown", (event) => {
    if (event.target !== part("entries") || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    const { entries, entry } = workspace;
    if (entries.length) goTo(entries.includes(entry) ? entry : nearest(entries, player.position));
  });
  return list;
}
