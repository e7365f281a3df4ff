// The player's controls and the timeline.

import { setText } from "./dom.js";
import { heardAt, nameOf } from "./result.js";
import { clock } from "./time.js";
import { Timeline } from "./timeline.js";

const NO_SOUND =
  "This page has no sound. It was made from a saved result, from features or from a stream, or the sound was too large.";
const UNPLAYABLE = "This browser cannot play the sound. Try another browser, or the recording as WAV or MP3.";

function faultOf({ sound, canPlay, soundLength }, duration) {
  if (!canPlay) return sound ? UNPLAYABLE : NO_SOUND;
  // A result from RTTM ends with its last turn, so a longer sound is no fault.
  const isShort = soundLength < duration - 2;
  return isShort ? `This sound lasts only ${clock(soundLength)}, so it may be another recording.` : "";
}

export function setUpTransport(part, workspace, moveEdge) {
  const { player } = workspace;
  const timeline = new Timeline(part("timeline"), {
    onTap(time, turn) {
      // A second click in a turn only places the playhead, as for a split.
      const isAgain = turn !== null && turn === workspace.turn;
      workspace.pickTurn(turn, time);
      player.seek(turn && (time < turn.start || time >= turn.end) ? turn.start : time);
      if (!isAgain) player.play();
    },
    onScrub: (time) => player.seek(time),
    onMoveEdge: moveEdge,
    onView(seconds) {
      setText(part("zoom"), seconds === Infinity ? "All" : clock(seconds));
      part("zoom-out").disabled = seconds === Infinity;
    },
  });
  const slider = Object.assign(timeline.strip, {
    role: "slider",
    tabIndex: 0,
    ariaLabel: "Position in the recording",
    ariaValueMin: 0,
    ariaValueMax: Math.round(workspace.result.duration),
  });

  function showPosition() {
    const { result } = workspace;
    const turn = heardAt(result.turns, player.position, workspace.turn);
    timeline.showPosition(player.position);
    setText(part("time"), `${clock(player.position, 1)} / ${clock(result.duration)}`);
    setText(part("speaking"), turn ? nameOf(result, turn.speaker) : "");
    // A screen reader would talk over the sound.
    if (player.isPlaying) return;
    slider.ariaValueNow = Math.round(player.position);
    slider.ariaValueText = `${clock(player.position)} ${part("speaking").textContent}`;
  }

  function showState() {
    setText(part("play"), player.isPlaying ? "Pause" : "Play");
    part("play").disabled = part("speed").disabled = !player.canPlay;
    const fault = faultOf(player, workspace.result.duration);
    part("silent").hidden = !fault;
    setText(part("silent-reason"), fault);
    showPosition();
  }

  workspace.on("result", () => timeline.show(workspace.result));
  workspace.on("result pick", () => {
    timeline.showPicked(workspace.turn);
    showPosition();
  });
  player.addEventListener("seek", () => timeline.showPosition(player.position, true));
  player.addEventListener("move", showPosition);
  player.addEventListener("state", showState);

  part("play").onclick = () => workspace.togglePlaying();
  part("speed").onchange = ({ target }) => (player.speed = Number(target.value));
  part("zoom-in").onclick = () => timeline.zoom(2);
  part("zoom-out").onclick = () => timeline.zoom(1 / 2);
  part("zoom").onclick = () => timeline.showAll();
  part("choose-sound").onclick = () => part("sound-file").click();
  part("sound-file").onchange = ({ target }) => target.files.length && player.load(target.files[0]);
  return timeline;
}
