// The bar at the top: its buttons for each stage of the work, and the line that says what is going on.

import { byId, setText } from "../../output/editor/dom.js";

// The text of the main button, and of the one that gives up.
const STAGES = {
  idle: ["Listen", null],
  starting: ["Listen", "Cancel"],
  listening: ["Stop", null],
  refining: ["Stop", "Stop waiting"],
  uploading: ["Listen", "Cancel"],
};

export function showStage(stage) {
  const [main, givingUp] = STAGES[stage];
  setText(byId("toggle"), main);
  byId("toggle").disabled = givingUp !== null;
  setText(byId("give-up"), givingUp ?? "");
  byId("give-up").hidden = givingUp === null;
  for (const id of ["choose", "again", "results"]) byId(id).disabled = stage !== "idle";
  byId("level").hidden = stage !== "listening";
  byId("progress").hidden = stage !== "uploading";
}

export function say(text, isWarning = false) {
  setText(byId("status"), text);
  byId("status").className = isWarning ? "warning" : "hint";
}

/** Without a share, the bar only shows that something is going on. */
export function showProgress(share) {
  if (share === null) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

export function showLevel(decibels) {
  byId("level").value = decibels;
}

/** A pasted token often has a space at its end. */
export const typedToken = () => byId("token").value.trim();

export function askForToken() {
  byId("secret").hidden = false;
  byId("token").select();
  byId("token").focus();
}

/** `onFiles` gets those that are chosen, or dropped anywhere on the page. */
export function watchFiles(onFiles) {
  byId("choose").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) onFiles(files);
  };
  // The browser would otherwise leave the page for the file.
  document.ondragover = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") onFiles([...event.dataTransfer.files]);
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
}
