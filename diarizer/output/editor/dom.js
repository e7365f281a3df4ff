// What all the views do to the page.

export const byId = (id) => document.getElementById(id);

/** Names and words enter the page only as children here or as `textContent`, so none of them can become markup. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Past the palette, hues are a golden angle apart. */
export function colour(node, speaker) {
  node.style.setProperty("--colour", `var(--colour-${speaker}, hsl(${(speaker * 137.5) % 360} 55% 50%))`);
}

/** A screen reader repeats text that is written again, and a click on it is lost. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Children that are there already stay where they are, and so keep the focus and the scroll position. */
export function setChildren(parent, wanted) {
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** One line of text that wraps and grows, so that none of it is cut. Enter ends the typing, and Escape takes it back. */
export function textField(onTyped) {
  const input = element("textarea", { rows: 1, dir: "auto", enterKeyHint: "done" });
  input.setAttribute("autocomplete", "off");
  // The style sheet gives the box the size of this copy of the text.
  const box = element("div", { className: "field" }, input);
  let shown = "";
  const write = (text) => (box.dataset.text = input.value = text);
  input.oninput = () => (box.dataset.text = input.value);
  input.onchange = () => {
    const typed = input.value;
    write(shown);
    if (typed !== shown) onTyped(typed);
  };
  input.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") write(shown);
    input.onchange();
    input.blur();
  };
  const show = (text) => {
    if (text === shown) return;
    const isTyping = input.value !== shown;
    shown = text;
    if (!isTyping) write(text);
  };
  return { box, input, show };
}

/** Take what is being typed as it stands. */
export function finishTyping() {
  if (document.activeElement?.matches("textarea")) document.activeElement.dispatchEvent(new Event("change"));
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
