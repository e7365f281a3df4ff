// Wheel, drag and touch on a strip that pans and zooms. All distances are in pixels.

const MOST_TAP_PIXELS = 5;
const WHEEL_LINE_PIXELS = 30;
const PIXELS_PER_DOUBLING = 200;

/** `zoom` gets the factor by which things grow, and the clientX that stays put. `tap` gets its click. */
export function watchGestures(strip, { tap, pan, zoom }) {
  const pointers = new Map(); // The last clientX of each.
  let travel = 0;

  strip.onpointerdown = (event) => {
    if (event.button !== 0) return;
    if (event.isPrimary) pointers.clear();
    travel = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, event.clientX);
    strip.setPointerCapture(event.pointerId);
  };
  strip.onpointermove = ({ pointerId, clientX }) => {
    if (!pointers.has(pointerId)) return;
    const last = pointers.get(pointerId);
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    travel = Math.max(travel, Math.abs(clientX - last));
    if (travel <= MOST_TAP_PIXELS) return;
    pointers.set(pointerId, clientX);
    // Two fingers can be one above the other, which must not zoom without bound.
    const spread = (x) => Math.max(Math.abs(x - other), 20);
    if (other === undefined) pan(clientX - last);
    else zoom(spread(clientX) / spread(last), other);
  };
  strip.onpointerup = strip.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
  strip.onclick = (event) => {
    if (travel <= MOST_TAP_PIXELS) tap(event);
  };

  const onWheel = (event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PIXELS;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    // A pinch on a touchpad comes as a wheel with Ctrl, in much smaller steps.
    const haste = event.ctrlKey && Math.abs(down) < 50 ? 4 : 1;
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) pan(-(across || down));
    else zoom(2 ** ((-haste * down) / PIXELS_PER_DOUBLING), event.clientX);
  };
  strip.addEventListener("wheel", onWheel, { passive: false });
}

/** `move` gets each clientX while the node is dragged. `drop` gets the last, or null if the drag came to nothing. */
export function watchDrag(node, { move, drop = () => {} }) {
  node.onpointerdown = (down) => {
    if (down.button !== 0) return;
    down.stopPropagation();
    node.setPointerCapture(down.pointerId);
    let last = null;
    node.onpointermove = ({ clientX }) => {
      if (last !== null || Math.abs(clientX - down.clientX) > 2) move((last = clientX));
    };
    node.onpointerup = node.onpointercancel = ({ type }) => {
      node.onpointermove = node.onpointerup = node.onpointercancel = null;
      // The click that ends a drag is no tap on what lies beneath.
      node.onclick = (click) => last !== null && click.stopPropagation();
      drop(type === "pointerup" ? last : null);
    };
  };
}
