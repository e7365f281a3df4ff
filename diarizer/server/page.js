"use strict";

// This file is loaded twice: by the page, and as the worklet that passes on the microphone's samples.
if (typeof registerProcessor === "function") {
  registerProcessor("tap", class extends AudioWorkletProcessor {
    gathered = new Float32Array(2048);
    filled = 0;
    process([[samples = new Float32Array(128)]]) {
      for (const sample of samples) {
        this.gathered[this.filled++] = sample;
        if (this.filled === this.gathered.length) this.port.postMessage(this.gathered), this.filled = 0;
      }
      return true;
    }
  });
} else {
  const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a7fd6", "#8c8c3a"];
  const QUIET_MS = 1200; // Without a turn for this long, nobody is speaking.
  const byId = (id) => document.getElementById(id);
  const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  let speakers = new Map(), colours = new Map(), stop = null, quiet = 0;

  function showSpeaking(speaker) {
    const name = speaker?.name ?? "\u2013";
    if (byId("speaking").textContent !== name) byId("speaking").textContent = name;
    byId("speaking").style.setProperty("--colour", speaker?.colour ?? "transparent");
  }

  function addTurn({ start, end, speaker: label, name }) {
    const colour = colours.get(label) ?? COLOURS[speakers.size % COLOURS.length];
    if (!speakers.has(label)) speakers.set(label, { spans: [], colour });
    const speaker = Object.assign(speakers.get(label), { name: name ?? label }), last = speaker.spans.at(-1);
    colours.set(speaker.name, speaker.colour);
    if (last?.[1] === start) last[1] = end;
    else speaker.spans.push([start, end]);
    return speaker;
  }

  function showLanes(duration) {
    byId("speakers").replaceChildren(...[...speakers.values()].map(({ name, spans, colour }) => {
      const lane = byId("lane").content.firstElementChild.cloneNode(true);
      lane.style.setProperty("--colour", colour);
      lane.querySelector(".name").textContent = name;
      lane.querySelector("svg").setAttribute("viewBox", `0 0 ${duration} 1`);
      lane.querySelector("path").setAttribute("d", spans.map(([start, end]) => `M${start} 0H${end}v1H${start}z`).join(""));
      lane.querySelector(".amount").textContent = clock(spans.reduce((sum, [start, end]) => sum + end - start, 0));
      return lane;
    }));
  }

  function showTurn(turn) {
    showSpeaking(addTurn(turn));
    showLanes(Math.max(turn.end, 30));
    clearTimeout(quiet);
    quiet = setTimeout(showSpeaking, QUIET_MS);
  }

  function showSaid({ type, start, speaker, name, text, reason }) {
    if (type === "skipped") text = `No words (${reason})`;
    if (!text) return;
    const line = byId("said").content.firstElementChild.cloneNode(true);
    line.dataset.start = start;
    line.style.setProperty("--colour", speakers.get(speaker)?.colour ?? "transparent");
    line.querySelector(".name").textContent = name ?? speaker;
    line.querySelector(".amount").textContent = clock(start);
    line.querySelector(".text").textContent = text;
    line.querySelector(".text").classList.toggle("skipped", type === "skipped");
    // One speaker's words can overtake another's.
    let before = byId("transcript").lastElementChild;
    while (before && Number(before.dataset.start) > start) before = before.previousElementSibling;
    if (before) before.after(line);
    else byId("transcript").prepend(line);
  }

  function showFinal({ type, ...result }) {
    speakers = new Map();
    result.turns.forEach(addTurn);
    showLanes(result.duration);
    // The final transcript has corrected speakers, but does not say where words are missing.
    byId("transcript").replaceChildren(...byId("transcript").querySelectorAll("li:has(.skipped)"));
    result.transcript?.forEach(showSaid);
    URL.revokeObjectURL(byId("download").href);
    byId("download").href = URL.createObjectURL(new Blob([JSON.stringify(result, null, 1)], { type: "application/json" }));
    byId("download").hidden = false;
    return `${speakers.size} speaker${speakers.size === 1 ? "" : "s"} in ${clock(result.duration)}.`;
  }

  function showState(button, status) {
    byId("toggle").disabled = !button;
    byId("toggle").textContent = button ?? byId("toggle").textContent;
    byId("status").textContent = status;
  }

  function converse(context, source, release, token) {
    const address = new URL("stream", location.href.replace(/^http/, "ws"));
    address.search = new URLSearchParams({ rate: context.sampleRate, encoding: "f32le", token });
    const socket = new WebSocket(address), tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
    let complaint = "", summary = "";
    tap.port.onmessage = ({ data: samples }) => {
      if (stop && socket.readyState === WebSocket.OPEN) socket.send(samples);
      byId("level").value = 20 * Math.log10(Math.max(...samples, 1e-3));
    };
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === "turn") showTurn(event);
      if (event.type === "words" || event.type === "skipped") showSaid(event);
      if (event.type === "error") complaint = `Stopped: ${event.message}. `;
      if (event.type === "final") summary = showFinal(event);
      if (event.type !== "ready") return;
      speakers = new Map(), colours = new Map(), byId("download").hidden = true;
      showLanes(1);
      byId("transcript").replaceChildren();
      source.connect(tap).connect(context.destination); // The tap's output is silence.
      stop = () => {
        release();
        socket.send(JSON.stringify({ type: "end" }));
        showState(null, "Refining\u2026");
      };
      showState("Stop", `Listening. Speakers appear two seconds after they speak${event.transcribe ? ", and words after each turn" : ""}.`);
    };
    socket.onclose = () => {
      release();
      showSpeaking();
      showState("Listen", complaint + summary || "The connection to the server was lost.");
    };
  }

  async function listen() {
    showState(null, "Starting\u2026");
    const token = byId("token").value;
    if ((await fetch(`metrics?${new URLSearchParams({ token })}`)).status === 401) {
      byId("secret").hidden = false;
      byId("token").focus();
      return showState("Listen", token ? "The token is wrong." : "This server needs a token.");
    }
    if (!navigator.mediaDevices) throw new Error("a browser lends the microphone only to localhost or over HTTPS");
    // The browser's own clean-up makes voices more alike.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    const microphone = await navigator.mediaDevices.getUserMedia({ audio }), context = new AudioContext();
    await context.audioWorklet.addModule("page.js");
    const release = () => {
      stop = null;
      microphone.getTracks().forEach((track) => track.stop());
      if (context.state !== "closed") context.close().catch(() => {});
      byId("level").value = -60;
    };
    converse(context, context.createMediaStreamSource(microphone), release, token);
  }

  byId("controls").onsubmit = (event) => {
    event.preventDefault();
    if (stop) stop();
    else listen().catch((error) => showState("Listen", `Cannot listen: ${error.message}.`));
  };
}
