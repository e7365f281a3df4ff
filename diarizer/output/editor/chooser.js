// The dialog that asks for a speaker.

import { colour, element } from "./dom.js";

/** `onChosen` gets a name. With a `newName` to suggest, the user may also type one. */
export function chooseSpeaker(dialog, { question, speakers, newName, onChosen }) {
  const choose = (name) => {
    dialog.close();
    onChosen(name);
  };
  const buttons = speakers.map(({ id, name }) => {
    const button = element("button", { dir: "auto", onclick: () => choose(name) }, name);
    colour(button, id);
    return button;
  });
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector(".choices").replaceChildren(...buttons);

  const form = dialog.querySelector("form");
  form.hidden = !newName;
  form.reset();
  form.onsubmit = (event) => {
    event.preventDefault();
    const input = form.querySelector("input");
    choose(input.value.trim() || input.placeholder);
  };
  form.querySelector("input").placeholder = newName || "";
  dialog.showModal();
}
