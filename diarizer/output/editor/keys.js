// The keyboard. editor.html lists the keys for the user.

const JUST_JUMPED = 1; // Seconds. Within them, another Up goes on to the turn before.
const BUTTONS = {
  p: "play-turn",
  n: "next",
  b: "previous",
  g: "give-turn",
  l: "give-line",
  s: "split",
  e: "fix-words",
  delete: "remove",
  "+": "zoom-in",
  "=": "zoom-in",
  "-": "zoom-out",
  "?": "help",
};
const EDITING_KEYS = ["g", "l", "e", "delete"];

export function setUpKeys(part, workspace, actions, signal) {
  const { player } = workspace;
  let jumpedTo = null;

  function jumpByTurn(direction) {
    const { turns } = workspace.result;
    const { position } = player;
    // The sound runs on between two presses, and turns can start together, so the position alone would get stuck.
    const since = position - workspace.turn?.start;
    const isAtPicked =
      Math.abs(since) < 0.01 || (player.isPlaying && workspace.turn === jumpedTo && since < JUST_JUMPED);
    const byPosition =
      direction > 0 ? turns.find((turn) => turn.start > position) : turns.findLast((turn) => turn.start < position);
    jumpedTo = isAtPicked ? turns[turns.indexOf(workspace.turn) + direction] : byPosition;
    if (!jumpedTo) return;
    workspace.pickTurn(jumpedTo);
    player.seek(jumpedTo.start);
  }

  const moves = {
    arrowleft: () => player.seek(player.position - 5),
    arrowright: () => player.seek(player.position + 5),
    arrowup: () => jumpByTurn(-1),
    arrowdown: () => jumpByTurn(1),
  };
  const movesOnTimeline = {
    pageup: () => player.seek(player.position - 60),
    pagedown: () => player.seek(player.position + 60),
    home: () => player.seek(0),
    end: () => player.seek(Infinity),
  };
  function actionFor(event) {
    const key = event.key.toLowerCase();
    // On some keyboards, a sign needs AltGr, which comes as Ctrl with Alt.
    if ((event.ctrlKey && !event.altKey) || event.metaKey) {
      const step = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key];
      return step && (() => workspace.travel(step));
    }
    if (key === " ") return () => event.repeat || workspace.togglePlaying();
    if (key === "/") return () => part("search").focus();
    if (event.altKey || (event.target.matches("select") && ["arrowup", "arrowdown"].includes(key))) return null;
    const onHeard = (action) => () => {
      if (event.repeat) return;
      if (player.isPlaying) workspace.pickHeard();
      action();
    };
    const press = () => part(BUTTONS[key]).click();
    if (BUTTONS[key]) return EDITING_KEYS.includes(key) ? onHeard(press) : press;
    if (key === "m") return onHeard(() => actions.moveNearerEdge());
    const speaker = /^[1-9]$/.test(key) && workspace.result.speakers[key - 1];
    if (speaker) return onHeard(() => actions.give("turn", speaker.name));
    return moves[key] ?? (event.target.role === "slider" ? movesOnTimeline[key] : null);
  }

  const isOurs = (event) => !event.defaultPrevented && !event.target.closest("input, textarea, dialog");
  const onKeyDown = (event) => {
    const action = isOurs(event) && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  };
  document.addEventListener("keydown", onKeyDown, { signal });
  // A button is pressed when Space comes up.
  document.addEventListener("keyup", (event) => event.key === " " && isOurs(event) && event.preventDefault(), {
    signal,
  });
}
