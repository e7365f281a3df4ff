// The transcript's lines, or the turns, as a list. One entry is marked as heard, and one as picked.

import { colour, element, setChildren, setText, textField } from "./dom.js";
import { nameOf } from "./result.js";
import { placesOf } from "./search.js";
import { clocksOf } from "./time.js";
import { oneLine, piecesOf } from "./words.js";

/** The text as children for an element, with the places marked. They count from `offset` characters before it. */
function marked(text, places, offset = 0) {
  const children = [];
  let reached = 0;
  for (const [start, end] of places) {
    const [first, last] = [Math.max(start - offset, 0), Math.min(end - offset, text.length)];
    if (first >= last) continue;
    children.push(text.slice(reached, first), element("mark", {}, text.slice(first, last)));
    reached = last;
  }
  return [...children, text.slice(reached)];
}

/** Where the selection starts and ends in the paragraph's text, if it lies there. */
function selectionIn(paragraph) {
  const selection = getSelection();
  if (!selection.rangeCount || !paragraph?.contains(selection.anchorNode)) return null;
  const before = selection.getRangeAt(0).cloneRange();
  before.collapse(true);
  before.setStart(paragraph, 0);
  return [before.toString().length, before.toString().length + selection.toString().trimEnd().length];
}

export class EntryList {
  #list;
  #rows = new WeakMap(); // By their entries. An edit leaves most of those as they were.
  #entries = new WeakMap(); // The reverse.
  #sought = "";
  #heard = null;
  #lastHeard = null; // It stays through a pause in the speech.
  #picked = null;

  /** onClick(entry, time) gets the time of the word that was hit in the picked line, and otherwise null. */
  constructor(list, { onClick, onDoubleClick, onFocus } = {}) {
    this.#list = list;
    const entryAt = (event) =>
      event.target.closest("textarea") ? null : this.#entries.get(event.target.closest("li"));
    list.onclick = (event) => {
      // Whoever selects some text wants to copy it.
      if (!entryAt(event) || event.detail > 1 || (event.detail && !getSelection().isCollapsed)) return;
      const time = event.target.closest("[data-start]")?.dataset.start;
      onClick?.(entryAt(event), time === undefined ? null : Number(time));
    };
    list.ondblclick = (event) =>
      entryAt(event) && onDoubleClick?.(entryAt(event), selectionIn(event.target.closest("p")));
    list.onkeydown = (event) => {
      const row = event.target;
      const next = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling, Enter: row }[event.key];
      if (!this.#entries.has(row) || next === undefined) return;
      event.preventDefault();
      if (next === row) row.click();
      else if (next) onFocus?.(this.#entries.get(next));
    };
  }

  show(result, entries, sought = "") {
    const hadFocus = this.#list.contains(document.activeElement);
    this.#sought = sought;
    const rows = entries.map((entry) => {
      const row = this.#rows.get(entry) ?? this.#newRow(entry);
      setText(row.firstChild, nameOf(result, entry.speaker));
      if (row.dataset.sought !== sought) this.#writeWords(entry);
      return row;
    });
    setChildren(this.#list, rows);
    if (hadFocus && !this.#list.contains(document.activeElement)) this.#list.focus({ preventScroll: true });
  }

  /** The list scrolls along, unless the user has scrolled away from the mark or is typing. */
  showHeard(entry, mustReveal) {
    if (entry === this.#heard && !mustReveal) return;
    this.#rows.get(this.#heard)?.removeAttribute("aria-current");
    this.#rows.get(entry)?.setAttribute("aria-current", "true");
    this.#heard = entry;
    if (!this.#rows.get(entry)?.isConnected) return;
    const last = this.#rows.get(this.#lastHeard);
    const isFollowing = !last?.isConnected || this.#isInView(last);
    if ((mustReveal || isFollowing) && !this.#list.querySelector("textarea")) this.reveal(entry);
    this.#lastHeard = entry;
  }

  showPicked(entry) {
    const before = this.#picked;
    this.#picked = entry;
    for (const each of entry === before ? [] : [before, entry]) {
      if (!this.#rows.has(each)) continue;
      this.#rows.get(each).classList.toggle("picked", each === entry);
      this.#rows.get(each).tabIndex = each === entry ? 0 : -1;
      this.#writeWords(each);
    }
    const row = this.#rows.get(entry);
    const hasFocus = this.#list.contains(document.activeElement) && !this.#list.querySelector("textarea");
    if (row?.isConnected && hasFocus) row.focus({ preventScroll: true });
  }

  /** With some room below, so that what comes next can be read. */
  reveal(entry) {
    const row = this.#rows.get(entry);
    if (!row?.isConnected) return;
    const [view, box] = [this.#list, row].map((node) => node.getBoundingClientRect());
    if (box.top >= view.top && box.bottom <= view.bottom) return;
    this.#list.scrollTop += box.top - view.top - Math.max(view.height - box.height, 0) / 3;
  }

  /** Let the user type over a line's words, with any `selection` of them selected. */
  editWords(line, selection, onTyped) {
    const row = this.#rows.get(line);
    if (!row?.isConnected) return;
    const field = textField(onTyped);
    field.show(oneLine(line.text));
    field.input.ariaLabel = "Words of this line";
    field.input.onblur = () => {
      // A browser can be in the middle of removing the row, and a change of window ends no typing.
      queueMicrotask(() => {
        if (document.activeElement === field.input) return;
        field.input.onchange();
        field.box.remove();
        row.classList.remove("typing");
      });
    };
    row.classList.add("typing");
    row.append(field.box);
    field.input.focus();
    if (selection) field.input.setSelectionRange(...selection);
  }

  #isInView(row) {
    const [view, box] = [this.#list, row].map((node) => node.getBoundingClientRect());
    return box.bottom > view.top && box.top < view.bottom;
  }

  #newRow(entry) {
    const times = element("span", { className: "times" }, clocksOf(entry, 1).join(" – "));
    const row = element("li", { tabIndex: -1 }, element("strong", { dir: "auto" }), " ", times);
    if (entry.confidence !== undefined) times.append(` · ${Math.floor(entry.confidence * 100)}% sure`);
    if (entry.skipped) times.append(` · no words (${entry.skipped})`);
    if (entry.text) row.append(element("p", { dir: "auto" }));
    colour(row, entry.speaker);
    this.#rows.set(entry, row);
    this.#entries.set(row, entry);
    return row;
  }

  /** Only the picked line has an element for each word, since hours of them would be slow. */
  #writeWords(entry) {
    const row = this.#rows.get(entry);
    row.dataset.sought = this.#sought;
    if (!entry.text) return;
    const text = oneLine(entry.text);
    const places = placesOf(text, this.#sought);
    let offset = 0;
    const wordOf = (piece) => {
      const word = element("span", {}, ...marked(piece.text, places, offset));
      word.dataset.start = piece.start;
      offset += piece.text.length;
      return word;
    };
    const children = entry === this.#picked ? piecesOf(entry).map(wordOf) : marked(text, places);
    row.querySelector("p").replaceChildren(...children);
  }
}
