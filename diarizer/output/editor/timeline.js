// A named lane for each speaker, over a time axis. It shows a part of the recording, which can be zoomed and panned.

import { colour, element, setChildren, setText } from "./dom.js";
import { watchDrag, watchGestures } from "./gestures.js";
import { lengthOf, nearest, ownTurns } from "./result.js";
import { clock } from "./time.js";

const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800];
const LEAST_TICK_PIXELS = 64;
const SHORTEST_VIEW = 2; // Seconds.
const LEAST_HANDLED_PIXELS = 16;
const NEAR_MISS_PIXELS = 6; // A short turn is narrower than a pointer can hit.

const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

export class Timeline {
  #result = { duration: 0, speakers: [], turns: [] };
  #start = 0;
  #length = Infinity; // Of the part that is shown. It is infinite for the whole, even if that grows.
  #position = 0;
  #picked = null;
  #lanes = new Map(); // { name, path } for each speaker's id.
  #onView;
  #resizes = new ResizeObserver(() => this.#draw());

  #names = element("div", { className: "names" });
  #bars = svgElement("svg");
  #frame = element("div", { className: "frame", hidden: true });
  #playhead = element("div", { className: "playhead", hidden: true });
  #axis = element("div", { className: "axis", ariaHidden: "true" });
  strip = element("div", { className: "strip" }, this.#bars, this.#frame, this.#playhead);
  #scroller = element("div", { className: "lanes" }, this.#names, this.strip);

  /**
   * onTap(time, turn): a click in the lanes, with the turn that it hit or null.
   * onScrub(time): a click or a drag on the axis.
   * onMoveEdge(edge, time): the picked turn's "start" or "end" has been dragged there.
   * onView(seconds): so much is shown now, which is infinite for the whole.
   */
  constructor(root, { onTap, onScrub, onMoveEdge, onView } = {}) {
    this.#onView = onView;
    this.#bars.setAttribute("preserveAspectRatio", "none");
    root.replaceChildren(this.#scroller, this.#axis);
    watchGestures(this.strip, {
      tap: (click) => onTap?.(this.#timeAt(click.clientX), this.#turnAt(click)),
      pan: (pixels) => this.#showPart(this.#start - pixels * this.#secondsPerPixel, this.#length),
      zoom: (factor, clientX) => this.zoom(factor, this.#timeAt(clientX)),
    });
    watchDrag(this.#axis, { move: (clientX) => onScrub?.(this.#timeAt(clientX)) });
    this.#axis.addEventListener("click", ({ clientX }) => onScrub?.(this.#timeAt(clientX)));
    for (const edge of ["start", "end"]) this.#addHandle(edge, onMoveEdge);
    this.#resizes.observe(this.strip);
  }

  close() {
    this.#resizes.disconnect();
  }

  show(result) {
    // A live recording grows, and whoever watches its end wants to go on seeing that.
    const isAtEnd = this.#start + this.#length >= this.#result.duration - 0.01;
    this.#result = result;
    this.#lanes = new Map(result.speakers.map((speaker) => [speaker.id, this.#laneOf(speaker)]));
    const lanes = [...this.#lanes.values()];
    setChildren(
      this.#names,
      lanes.map((lane) => lane.name),
    );
    setChildren(
      this.#bars,
      lanes.map((lane) => lane.path),
    );
    this.#scroller.style.setProperty("--lanes", Math.max(lanes.length, 1));
    this.#showPart(isAtEnd ? Infinity : this.#start, this.#length);
  }

  showPicked(turn) {
    this.#picked = turn;
    this.#placeFrame(turn);
    const name = this.#lanes.get(turn?.speaker)?.name;
    if (!name) return;
    const lowest = name.offsetTop + name.offsetHeight - this.#scroller.clientHeight;
    this.#scroller.scrollTop = clamp(this.#scroller.scrollTop, lowest, name.offsetTop);
  }

  /** The view goes along when the playhead runs out of it, but not if the user has gone to look elsewhere. */
  showPosition(time, mustReveal = false) {
    const shows = (seconds) => this.#start <= seconds && seconds <= this.#start + this.#length;
    const follows = !shows(time) && (mustReveal || shows(this.#position));
    this.#position = time;
    this.#playhead.hidden = false;
    if (follows) this.#showPart(time - this.#length / 5, this.#length);
    else this.#playhead.style.left = this.#percent(time);
  }

  /** The time `around` stays where it is. By default that is the playhead if it is in view, and else the middle. */
  zoom(factor, around = null) {
    const isInView = this.#position >= this.#start && this.#position <= this.#start + this.#shown;
    const fixed = around ?? (isInView ? this.#position : this.#start + this.#shown / 2);
    const length = Math.max(this.#shown / factor, SHORTEST_VIEW);
    this.#showPart(fixed - ((fixed - this.#start) * length) / this.#shown, length);
  }

  showAll() {
    this.#showPart(0, Infinity);
  }

  get #shown() {
    return Math.min(this.#length, this.#result.duration) || 1;
  }

  get #secondsPerPixel() {
    return this.#shown / (this.strip.clientWidth || 1);
  }

  #timeAt(clientX) {
    const time = this.#start + (clientX - this.strip.getBoundingClientRect().left) * this.#secondsPerPixel;
    return clamp(time, this.#start, this.#start + this.#shown);
  }

  #percent(time) {
    // A browser cannot place a box millions of pixels away.
    return `${clamp((100 * (time - this.#start)) / this.#shown, -10, 110)}%`;
  }

  #turnAt({ clientX, clientY }) {
    const { top, height } = this.strip.getBoundingClientRect();
    const { speakers } = this.#result;
    const speaker = speakers[Math.floor(((clientY - top) / height) * speakers.length)];
    const within = NEAR_MISS_PIXELS * this.#secondsPerPixel;
    return nearest(ownTurns(this.#result, speaker?.id), this.#timeAt(clientX), within);
  }

  #laneOf({ id, name }) {
    const lane = this.#lanes.get(id) ?? { name: element("div", { dir: "auto" }), path: svgElement("path") };
    setText(lane.name, name);
    lane.name.title = name;
    colour(lane.name, id);
    colour(lane.path, id);
    return lane;
  }

  #addHandle(edge, onMoveEdge) {
    const handle = element("div", { className: `handle ${edge}`, title: `Drag to move the ${edge}` });
    watchDrag(handle, {
      move: (clientX) => this.#picked && this.#placeFrame({ ...this.#picked, [edge]: this.#timeAt(clientX) }),
      drop: (clientX) => {
        this.#placeFrame(this.#picked);
        if (clientX !== null && this.#picked) onMoveEdge(edge, this.#timeAt(clientX));
      },
    });
    this.#frame.append(handle);
  }

  #placeFrame(turn) {
    const lane = this.#result.speakers.findIndex(({ id }) => id === turn?.speaker);
    this.#frame.hidden = lane < 0;
    if (lane < 0) return;
    this.#frame.style.left = this.#percent(turn.start);
    this.#frame.style.right = `calc(100% - ${this.#percent(turn.end)})`;
    this.#frame.style.setProperty("--lane", lane);
    // They would cover a narrow turn and its neighbours, and a drag that is meant to pan would edit it.
    this.#frame.classList.toggle("has-handles", lengthOf(this.#picked) / this.#secondsPerPixel > LEAST_HANDLED_PIXELS);
  }

  #showPart(start, length) {
    this.#length = length < this.#result.duration ? length : Infinity;
    this.#start = clamp(start, 0, this.#result.duration - this.#shown);
    this.#draw();
    this.#onView?.(this.#length);
  }

  #draw() {
    const width = this.strip.clientWidth || 1;
    const pixel = (time) => ((time - this.#start) * width) / this.#shown;
    const outlines = new Map([...this.#lanes.keys()].map((id, lane) => [id, { lane, bars: [] }]));
    for (const turn of this.#result.turns) {
      const [left, right] = [Math.max(pixel(turn.start), 0), Math.min(pixel(turn.end), width)];
      if (left > right) continue;
      // A pixel is left out so that a split shows, but no turn is too short to see.
      const length = Math.max(right - left - 1, 1).toFixed(1);
      const { lane, bars } = outlines.get(turn.speaker);
      bars.push(`M${left.toFixed(1)} ${lane + 0.15}h${length}v.7h-${length}z`);
    }
    this.#bars.setAttribute("viewBox", `0 0 ${width} ${this.#lanes.size || 1}`);
    for (const [id, { bars }] of outlines) this.#lanes.get(id).path.setAttribute("d", bars.join(""));
    this.#playhead.style.left = this.#percent(this.#position);
    this.#placeFrame(this.#picked);
    this.#drawAxis(width, pixel);
  }

  #drawAxis(width, pixel) {
    const step = TICK_SECONDS.find((each) => each >= LEAST_TICK_PIXELS * this.#secondsPerPixel) ?? this.#shown;
    const ticks = [];
    for (let count = Math.ceil(this.#start / step); pixel(count * step) < width - LEAST_TICK_PIXELS / 2; count++) {
      const tick = element("span", {}, clock(count * step, step < 1 ? 1 : 0));
      tick.style.left = `${pixel(count * step)}px`;
      ticks.push(tick);
    }
    this.#axis.replaceChildren(...ticks);
  }
}
