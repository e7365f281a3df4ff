// The live page: it listens or takes a file, and ends in the editor. The address names the result that is open.

import { byId } from "../../output/editor/dom.js";
import { openEditor } from "../../output/editor/editor.js";
import { askForToken, say, showLevel, showProgress, showStage, typedToken, watchFiles } from "./controls.js";
import { showRecords } from "./home.js";
import { Listening } from "./listening.js";
import { openMicrophone } from "./microphone.js";
import { checkAccess, TokenError } from "./server.js";
import { Shelf } from "./shelf.js";
import { withNamesFrom } from "./typed-names.js";
import { upload } from "./upload.js";

const UNSTORED = "This browser cannot store the result, so export it before you close the page.";

const blankText = JSON.parse(byId("blank-report").textContent);
const blankReport = new DOMParser().parseFromString(blankText, "text/html").documentElement;
const mostUploadMb = Number(document.body.dataset.mostUploadMb);
const shelf = new Shelf();

let open = null; // The result in the editor, with the function to `close` it.
let listening = null;
let cancelling = null; // An AbortController, while the page is at work.
let retry = listen; // What Enter in the token's field does.

function showScreen(name) {
  open?.close();
  open = null;
  for (const id of ["home", "live", "editor"]) byId(id).hidden = id !== name;
  byId("results").hidden = name !== "editor";
  byId("again").hidden = true;
  document.title = "Who is speaking";
}

async function showHome() {
  const records = await shelf.records(showHome);
  showRecords(byId("records"), records, (id) => shelf.remove(id).then(showHome, (error) => say(error.message, true)));
  byId("kept").hidden = !records.length;
}

async function showAddressed() {
  const id = location.hash.slice(1);
  const kept = id ? await shelf.get(id) : null;
  if (listening || id !== location.hash.slice(1)) return;
  showScreen(kept ? "editor" : "home");
  if (!kept) {
    if (!cancelling) say(id ? "This browser does not have that result." : "", Boolean(id));
    return showHome();
  }
  const contents = { document: kept.document, sound: kept.sound, identity: id };
  open = { ...kept, close: openEditor(byId("editor"), contents, blankReport, true) };
  // Of a file there is only a small copy, which has lost its channels.
  byId("again").hidden = !kept.rate;
  document.title = `${kept.document.recording}: who spoke when`;
  const note = `${kept.note} ${kept.isStored ? "" : UNSTORED}`.trim();
  if (!cancelling) say(note, Boolean(note));
}

/** One job at a time. `job` gets the token, and its cancelling as a signal and as a promise. It gives a result's id or null. */
async function run(job, again) {
  if (cancelling) return say("The page is busy. Stop or cancel that first.", true);
  const { signal } = (cancelling = new AbortController());
  const cancelled = new Promise((resolve) => signal.addEventListener("abort", () => resolve(null)));
  showStage("starting");
  say("Starting…");
  try {
    await Promise.race([checkAccess(typedToken()), cancelled]);
    if (!signal.aborted) byId("secret").hidden = true;
    const id = signal.aborted ? null : await job(typedToken(), signal, cancelled);
    if (id) location.hash = id;
    else if (signal.aborted) say("Cancelled.");
  } catch (error) {
    say(error.message, true);
    retry = again;
    if (error instanceof TokenError) askForToken();
  } finally {
    cancelling = null;
    showStage("idle");
  }
}

function nameForNow() {
  const now = new Date();
  const local = new Date(now - 60_000 * now.getTimezoneOffset()).toISOString();
  return `live-${local.slice(0, 10)}-${local.slice(11, 19).replaceAll(":", "")}`;
}

function showListening({ stage, text, isWarning, level }) {
  if (level !== undefined) return showLevel(level);
  if (byId("live").hidden) {
    showScreen("live");
    // A reload must lead to the list, where this recording is, and not to the result before it.
    if (location.hash) history.pushState(null, "", location.pathname);
  }
  showStage(stage);
  say(text, isWarning);
}

function listen() {
  return run(async (token, signal, cancelled) => {
    say("Waiting for the microphone. Allow it if the browser asks.");
    const opening = openMicrophone();
    const microphone = await Promise.race([opening, cancelled]);
    if (!microphone) {
      opening.then(
        (late) => late.close(),
        () => {},
      );
      return null;
    }
    say("Connecting…");
    let note = "";
    const id = await shelf.add(nameForNow(), async (draft) => {
      listening = new Listening(microphone, token, draft, showListening);
      signal.onabort = () => listening?.stop();
      note = await listening.ended;
    });
    listening = null;
    if (!id && !byId("live").hidden) await showAddressed();
    if (!id && !signal.aborted) throw new Error(note || "Nothing was recorded.");
    return id;
  }, listen);
}

/** With the document of an `earlier` result of this sound, the new one gets its names. */
function diarize(file, name, earlier = null) {
  if (file.size > mostUploadMb * 2 ** 20) {
    return say(
      `${name} is larger than this server's limit of ${mostUploadMb} MB. Compress it, or run diarize on it.`,
      true,
    );
  }
  const onProgress = (stage, share, isSilent) => {
    showProgress(share);
    say(`${name}: ${isSilent ? "the server does not answer" : `${stage}…`}`, isSilent);
  };
  const job = (token, signal) =>
    shelf.add(name, async (draft) => {
      showStage("uploading");
      const contents = await upload(file, name, token, onProgress, signal).catch((error) => {
        throw new Error(`${name}: ${error.message}`);
      });
      if (!contents) return;
      if (contents.sound) draft.addSound(await contents.sound.arrayBuffer(), null, contents.sound.type);
      const named = earlier ? withNamesFrom(earlier, contents.document) : { document: contents.document, note: "" };
      draft.setResult(named.document, named.note);
    });
  return run(job, () => diarize(file, name, earlier));
}

watchFiles(([file, ...others]) => {
  if (others.length) say("Give one file at a time.", true);
  else if (!file?.size) say("That is an empty file or a folder. Choose a recording.", true);
  else if (/\.(json|rttm)$/i.test(file.name))
    say("That is a result. To edit it, run: diarize convert RESULT --sound RECORDING -o report.html", true);
  else diarize(file, file.name.replace(/(?<=.)\.[^.]+$/, ""));
});
byId("toggle").onclick = ({ detail }) => {
  // The second click of a double click would undo the first.
  if (detail > 1) return;
  if (listening) listening.stop();
  else listen();
};
byId("give-up").onclick = () => cancelling?.abort();
byId("again").onclick = () => open.sound && diarize(open.sound, `${open.document.recording}-again`, open.document);
byId("results").onclick = () => (location.hash = "");
byId("secret").onsubmit = (event) => {
  event.preventDefault();
  retry();
};
addEventListener("hashchange", showAddressed);
addEventListener("beforeunload", (event) => {
  listening?.keep();
  if (cancelling || shelf.hasUnstored) event.preventDefault();
});
showStage("idle");
showAddressed();
