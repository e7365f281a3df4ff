// Having a file diarized, with its progress.

import { takeContents } from "../../output/editor/report-file.js";
import { addressOf, refusalOf, SLOW_SECONDS, Watchdog } from "./server.js";

const LOST = "The connection broke off. See that diarize serve is running and not too busy, and try again.";

/**
 * Gives the report's contents, or null if the `signal` cancels it. An error's message is for the user.
 * `onProgress` gets what is being done, the share of that or null, and whether the server has fallen silent.
 */
export function upload(file, name, token, onProgress, signal) {
  return new Promise((resolve, reject) => {
    // Unlike fetch, it tells how much has been sent.
    const request = new XMLHttpRequest();
    const watchdog = new Watchdog(() => fail("The server stopped answering. Restart diarize serve, and try again."));
    const ticks = setInterval(() => show(), 500);
    let progress = ["sending", 0];
    let readUntil = 0;

    function show(latest = null) {
      if (latest) watchdog.heard();
      progress = latest ?? progress;
      onProgress(...progress, watchdog.silentSeconds >= SLOW_SECONDS);
    }

    function end(settle, outcome) {
      watchdog.stop();
      clearInterval(ticks);
      settle(outcome);
      request.abort();
    }

    const fail = (sentence) => end(reject, new Error(sentence));

    function take({ type, stage, share, message, text }) {
      if (type === "progress") show([stage, share]);
      if (type === "error") fail(`It could not be diarized: ${message.replace(/^upload /, "it ")}.`);
      // The server has made the sound small and playable, whatever the file's format. A parsed page runs no script.
      if (type === "result") end(resolve, takeContents(new DOMParser().parseFromString(text, "text/html")));
    }

    function readEvents() {
      watchdog.heard();
      if (request.status !== 200) return;
      const lines = request.responseText.slice(readUntil).split("\n").slice(0, -1);
      for (const line of lines) {
        readUntil += line.length + 1;
        take(JSON.parse(line));
      }
    }

    request.upload.onprogress = ({ loaded, total }) =>
      show(loaded < total ? ["sending", loaded / total] : ["starting", null]);
    request.onprogress = readEvents;
    request.onload = () => {
      readEvents();
      fail(request.status === 200 ? LOST : refusalOf(request.status, request.responseText));
    };
    request.onerror = () => fail(LOST);
    signal.onabort = () => end(resolve, null);
    request.open("POST", addressOf("diarize", { format: "html", progress: "true", name, token }));
    request.send(file);
    show();
  });
}
