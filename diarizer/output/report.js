"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { duration, turns, order } = data;
if (!data.transcript?.length) delete data.transcript;
const entries = data.transcript ?? turns;
const audio = byId("audio");
const names = new Map(data.names ?? []);
let position = 0;
let view = { start: 0, length: duration };

const nameOf = (speaker) => names.get(speaker) || speaker;
const colourOf = (speaker) => data.colours[order.indexOf(speaker) % data.colours.length] ?? "gray";

function clock(seconds) {
  const whole = Math.floor(seconds), two = (n) => String(n).padStart(2, "0");
  const minutes = Math.floor(whole / 60), rest = two(whole % 60);
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${two(minutes % 60)}:${rest}`;
}

// Text only ever enters the page through here, so none of it can become markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function loadSound() {
  const encoded = byId("sound").textContent, parts = [], size = 1 << 22;
  for (let first = 0; first < encoded.length; first += size) {
    const binary = atob(encoded.slice(first, first + size)), bytes = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
    parts.push(bytes);
  }
  byId("play").disabled = !parts.length;
  if (parts.length) audio.src = URL.createObjectURL(new Blob(parts, { type: "audio/webm" }));
}

function drawLanes() {
  byId("lanes").style.setProperty("--lanes", order.length);
  byId("lanes").replaceChildren(...order.map((speaker, lane) => {
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    const bars = turns.filter((turn) => turn.speaker === speaker);
    path.setAttribute("d", bars.map((turn) => `M${turn.start} ${lane + 0.15}H${turn.end}v.7H${turn.start}z`).join(""));
    path.setAttribute("fill", colourOf(speaker));
    return path;
  }));
}

function showPart(length) {
  view = { start: Math.max(0, Math.min(position - length / 5, duration - length)), length };
  byId("lanes").setAttribute("viewBox", `${view.start} 0 ${length} ${order.length || 1}`);
  const step = data.tickSeconds.find((s) => s / length * byId("ticks").clientWidth > 70) ?? length, ticks = [];
  for (let time = Math.ceil(view.start / step) * step; time < view.start + length - step / 2; time += step) {
    ticks.push(element("span", { style: `left: ${(time - view.start) / length * 100}%` }, clock(time)));
  }
  byId("ticks").replaceChildren(...ticks);
}

function showPosition() {
  if (position < view.start || position > view.start + view.length) showPart(view.length);
  byId("playhead").style.left = `${Math.min(100, (position - view.start) / view.length * 100)}%`;
  byId("time").textContent = `${clock(position)} / ${clock(duration)}`;
  const covers = (span) => span.start <= position + 0.01 && position < span.end, turn = turns.find(covers);
  byId("speaking").textContent = turn ? nameOf(turn.speaker) : "";
  Object.assign(byId("timeline"), { ariaValueNow: Math.round(position), ariaValueText: clock(position) });
  byId("entries").querySelector("[aria-current]")?.removeAttribute("aria-current");
  rows[entries.findIndex(covers)]?.setAttribute("aria-current", "true");
}

function seek(time, play) {
  position = audio.currentTime = Math.max(0, Math.min(time, duration));
  showPosition();
  if (play) resume();
}

// Playing is refused when there is no sound, or when a pause interrupts it; neither needs a message.
const resume = () => audio.play().catch(() => {});
const toggle = () => (audio.paused ? resume() : audio.pause());
const nextTurn = (speaker) => turns.find((turn) => turn.start > position + 0.05 && (!speaker || turn.speaker === speaker));

function speakerRow(speaker, speech) {
  const seconds = data.speakers[speaker], share = `${Math.round(seconds / speech * 100)}%`;
  const input = element("input", { value: nameOf(speaker), placeholder: speaker, ariaLabel: `Name of ${speaker}`, dir: "auto" });
  input.onfocus = () => input.select();
  input.oninput = () => {
    names.set(speaker, input.value.trim());
    entries.forEach((entry, i) => { if (entry.speaker === speaker) rows[i].firstChild.textContent = nameOf(speaker); });
    showPosition();
  };
  const listen = () => seek((nextTurn(speaker) ?? turns.find((turn) => turn.speaker === speaker)).start, true);
  return element("li", { style: `--colour: ${colourOf(speaker)}; --share: ${share}` }, input,
    element("span", { className: "amount" }, `${clock(seconds)} · ${share}`),
    element("button", { onclick: listen, ariaLabel: `Listen to the next turn of ${speaker}` }, "Listen"),
    element("div", { className: "bar" }));
}

const rows = entries.map((entry) => element("li", { style: `--colour: ${colourOf(entry.speaker)}` },
  element("strong", { dir: "auto" }, nameOf(entry.speaker)),
  element("button", { onclick: () => seek(entry.start, true), title: "Play from here" }, `${clock(entry.start)} – ${clock(entry.end)}`),
  entry.text ? element("p", { dir: "auto" }, entry.text) : ""));

const renamed = (spans) => spans?.map((span) => ({ ...span, speaker: nameOf(span.speaker) }));

// Speakers who were given one name keep a channel only if they share it.
function channelsByName() {
  if (!data.channels) return undefined;
  const channels = Object.create(null), channelOf = new Map(Object.entries(data.channels));
  for (const speaker of order) {
    const namesakes = order.filter((other) => nameOf(other) === nameOf(speaker));
    if (namesakes.every((other) => channelOf.get(other) === channelOf.get(speaker))) channels[nameOf(speaker)] = channelOf.get(speaker);
  }
  return channels;
}

const exporters = {
  txt: () => renamed(entries).map((e) => `[${clock(e.start)} - ${clock(e.end)}] ${e.speaker}${e.text ? `: ${e.text}` : ""}\n`).join(""),
  csv() {
    // A spreadsheet would run what starts like a formula.
    const cell = (v) => (typeof v === "string" ? `"${v.trim().replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"` : v);
    const last = data.transcript ? "text" : "confidence";
    const lines = renamed(entries).map((e) => [data.recording, e.start, e.end, e.speaker, e[last]].map(cell).join(","));
    return [`recording,start,end,speaker,${last}`, ...lines, ""].join("\n");
  },
  json() {
    const speakers = Object.create(null);
    for (const speaker of order) speakers[nameOf(speaker)] = (speakers[nameOf(speaker)] ?? 0) + data.speakers[speaker];
    const { version, recording } = data;
    return JSON.stringify({ version, recording, duration, speakers, channels: channelsByName(), turns: renamed(turns), transcript: renamed(data.transcript) }, null, 1);
  },
  rttm() {
    const field = (text) => text.trim().replace(/\s+/g, "_") || "_", channels = channelsByName();
    return renamed(turns).map((t) => `SPEAKER ${field(data.recording)} ${channels?.[t.speaker] ?? 1} ${t.start.toFixed(3)} ${(t.end - t.start).toFixed(3)} ` +
      `<NA> <NA> ${field(t.speaker)} ${t.confidence.toFixed(3)} <NA>\n`).join("");
  },
  html() {
    const page = document.documentElement.cloneNode(true);
    page.querySelector("#data").textContent = JSON.stringify({ ...data, names: [...names] }).replaceAll("<", "\\u003c");
    page.querySelector("#audio").removeAttribute("src");
    page.querySelector("#play").textContent = "Play";
    return `<!doctype html>\n${page.outerHTML}`;
  },
};

byId("exports").onclick = ({ target: { dataset: { format } } }) => {
  if (!format) return;
  const href = URL.createObjectURL(new Blob([exporters[format]()]));
  element("a", { href, download: `${data.recording}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
};
byId("play").onclick = toggle;
byId("speed").onchange = ({ target }) => { audio.playbackRate = Number(target.value); };
byId("zoom").onchange = window.onresize = () => { showPart(Number(byId("zoom").value)); showPosition(); };
byId("timeline").onclick = ({ clientX, currentTarget }) => {
  const { left, width } = currentTarget.getBoundingClientRect();
  seek(view.start + (clientX - left) / width * view.length, true);
  if (data.transcript) byId("entries").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
};
byId("timeline").onkeydown = (event) => {
  const time = {
    ArrowLeft: position - 5, ArrowRight: position + 5, PageUp: position - 60, PageDown: position + 60, Home: 0, End: duration,
    ArrowUp: turns.findLast((turn) => turn.start < position - 1)?.start ?? 0, ArrowDown: nextTurn()?.start ?? position,
  }[event.key];
  if (time === undefined || event.altKey) return;
  event.preventDefault();
  seek(time, false);
};
document.onkeydown = (event) => {
  if (event.key !== " " || event.target.matches("input, button, select")) return;
  event.preventDefault();
  toggle();
};
audio.ontimeupdate = () => { position = audio.currentTime; showPosition(); };
audio.onplay = audio.onpause = () => { byId("play").textContent = audio.paused ? "Play" : "Pause"; };
audio.onerror = () => { byId("facts").append(" · This browser cannot play the sound"); };

const speech = order.reduce((sum, speaker) => sum + data.speakers[speaker], 0);
const zooms = [[duration, "All"], ...[30, 5, 1].filter((m) => m * 120 < duration).map((m) => [m * 60, `${m} min`])];
byId("facts").textContent = `${order.length} speaker${order.length === 1 ? "" : "s"} · ${clock(speech)} of speech in ${clock(duration)}`;
byId("zoom").replaceChildren(...zooms.map(([value, label]) => element("option", { value }, label)));
byId("zoom-label").hidden = zooms.length === 1;
byId("timeline").ariaValueMax = Math.round(duration);
byId("speakers").replaceChildren(...order.map((speaker) => speakerRow(speaker, speech)));
byId("entries-title").textContent = data.transcript ? "Transcript" : turns.length ? "Turns" : "No speech was found";
byId("entries").replaceChildren();
for (const row of rows) byId("entries").append(row);
drawLanes();
showPart(duration);
showPosition();
loadSound();
