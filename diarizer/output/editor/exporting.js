// Taking the result away, and telling whether that has been done.

import { counted, download, finishTyping, setText } from "./dom.js";
import { FORMATS } from "./formats.js";
import { MOST_SOUND_MB, reportFile } from "./report-file.js";
import { toDocument } from "./result.js";

const SOUND_SUFFIXES = { "audio/webm": "webm", "audio/wav": "wav" };

/** `isOnlyCopy` says that no file has even the unedited result. */
export function setUpExports(part, workspace, blankReport, isOnlyCopy) {
  const { player } = workspace;
  const buttons = new Map([...part("exports").children].map((button) => [button.dataset.format, button]));

  function showState() {
    const { count, exportedAs, isExported } = workspace.history;
    const edits = count ? counted(count, "edit") : "No edits";
    const formats = exportedAs.map((format) => buttons.get(format).textContent).join(", ");
    const isOwed = !isExported && (count > 0 || isOnlyCopy);
    const exported = `, exported as ${formats}${isExported ? "" : ", which has no words"}`;
    const state = formats ? exported : isOwed ? ", not exported" : "";
    setText(part("saved"), `${edits}${state}${workspace.isKept ? "" : ". This browser cannot keep them"}`);
    part("saved").classList.toggle("owed", isOwed);
  }

  async function exportPage(result) {
    const fits = !(player.sound?.size > MOST_SOUND_MB * 2 ** 20);
    const file = await reportFile(blankReport, toDocument(result), fits ? player.sound : null);
    if (!fits) workspace.say(`The page has no sound, because that is larger than ${MOST_SOUND_MB} MB.`);
    return file;
  }

  async function exportAs(format) {
    finishTyping();
    const { result } = workspace;
    if (format === "sound") return download(player.sound, `${result.name}.${SOUND_SUFFIXES[player.sound.type]}`);
    const file = format === "html" ? await exportPage(result) : new Blob([FORMATS[format](result)]);
    download(file, `${result.name}.${format}`);
    // The user may have gone on editing while the page was made.
    if (workspace.result === result) workspace.noteExport(format);
  }

  for (const [format, button] of buttons) {
    button.onclick = () => exportAs(format).catch((error) => workspace.say(`The export failed: ${error.message}`));
  }
  workspace.on("result", showState);
  player.addEventListener("state", () => (buttons.get("sound").hidden = !SOUND_SUFFIXES[player.sound?.type]));
}
