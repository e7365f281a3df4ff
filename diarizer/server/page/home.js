// The list of the results that this browser keeps.

import { counted, element } from "../../output/editor/dom.js";
import { clock } from "../../output/editor/time.js";

/** `onDelete` gets a record's id, once the user has agreed. */
export function showRecords(list, records, onDelete) {
  const rows = records.map(({ id, made, document: { recording, duration, speakers } }) => {
    const when = new Date(made).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const facts = `${counted(Object.keys(speakers).length, "speaker")} in ${clock(duration)} · ${when}`;
    const onclick = () =>
      confirm(`Delete “${recording}” from this browser, with its sound and your edits?`) && onDelete(id);
    return element(
      "li",
      { className: "bar" },
      element("a", { href: `#${id}`, dir: "auto" }, recording),
      element("span", { className: "hint" }, facts),
      element("button", { onclick, ariaLabel: `Delete ${recording}` }, "Delete"),
    );
  });
  list.replaceChildren(...rows);
}
