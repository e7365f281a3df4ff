// Each speaker's name, which can be typed over, and share of the talk.

import { colour, element, setChildren, setText, textField } from "./dom.js";
import { talkTimes, total } from "./result.js";
import { clock } from "./time.js";

export class SpeakerList {
  #list;
  #onRename;
  #actions;
  #rows = new Map(); // By the speakers' ids.

  /** `actions` are the buttons of each row: { text, label(name), run(id) }. */
  constructor(list, onRename, actions = []) {
    this.#list = list;
    this.#onRename = onRename;
    this.#actions = actions;
  }

  show(result) {
    const seconds = talkTimes(result);
    const speech = total(seconds.values());
    this.#rows = new Map(result.speakers.map(({ id }) => [id, this.#rows.get(id) ?? this.#newRow(id)]));
    for (const { id, name, channel } of result.speakers) {
      const { item, field, amount, buttons } = this.#rows.get(id);
      const share = `${Math.round((100 * (seconds.get(id) ?? 0)) / (speech || 1))}%`;
      field.show(name);
      field.input.ariaLabel = `Name of ${name}`;
      setText(amount, `${clock(seconds.get(id) ?? 0)} · ${share}${channel ? ` · channel ${channel}` : ""}`);
      item.style.setProperty("--share", share);
      buttons.forEach((button, index) => (button.ariaLabel = this.#actions[index].label(name)));
    }
    setChildren(
      this.#list,
      [...this.#rows.values()].map((row) => row.item),
    );
  }

  #newRow(id) {
    const field = textField((name) => this.#onRename(id, name));
    field.input.spellcheck = false;
    field.input.maxLength = 200;
    const amount = element("span", { className: "amount" });
    const buttons = this.#actions.map(({ text, run }) => element("button", { onclick: () => run(id) }, text));
    const item = element("li", {}, field.box, amount, ...buttons, element("div", { className: "share" }));
    colour(item, id);
    return { item, field, amount, buttons };
  }
}
