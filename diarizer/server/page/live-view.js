// What the page shows while it listens, on the editor's own timeline and lists.

import { byId, colour, setText } from "../../output/editor/dom.js";
import { EntryList } from "../../output/editor/entry-list.js";
import { SpeakerList } from "../../output/editor/speaker-list.js";
import { Timeline } from "../../output/editor/timeline.js";

const QUIET_MS = 1200; // Without a turn for this long, nobody is speaking.
const LEAST_SECONDS = 30; // Of the time axis, lest the first turns fill it.

export class LiveView {
  #live;
  #seconds = 0;
  #speaking = { label: null, until: 0 };
  #timeline = new Timeline(byId("live-timeline"));
  #lines = new EntryList(byId("transcript"));
  #speakers;

  constructor(live) {
    this.#live = live;
    this.#speakers = new SpeakerList(byId("live-speakers"), (id, name) => {
      live.type(id, name);
      this.show(this.#seconds);
    });
    this.show(0);
  }

  close() {
    this.#timeline.close();
  }

  noteSpeaking(label) {
    this.#speaking = { label, until: performance.now() + QUIET_MS };
  }

  show(seconds) {
    this.#seconds = seconds;
    const result = this.#live.shown("", Math.max(seconds, LEAST_SECONDS));
    this.#timeline.show(result);
    this.#timeline.showPosition(seconds);
    this.#speakers.show(result);

    const list = byId("transcript");
    const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40;
    this.#lines.show(result, result.lines ?? []);
    if (isAtEnd) list.scrollTop = list.scrollHeight;

    const label = performance.now() < this.#speaking.until ? this.#speaking.label : null;
    setText(byId("now"), label ? this.#live.nameOfLabel(label) : "–");
    if (label) colour(byId("now"), this.#live.laneOfLabel(label));
    else byId("now").style.removeProperty("--colour");
  }
}
