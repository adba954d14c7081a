// Mouse, touch and keys on the map: drag to pan, wheel or pinch to zoom, click to open.

/** `onHover(place, left, top)` and `onClick(place)` get null where there is neither a node nor a group. */
function listenToGestures(map, { onHover, onClick }) {
  const MOST_CLICK_PIXELS = 6;
  const { canvas } = map;
  const pressed = new Map(); // each finger's or button's last position
  let travelled = 0;
  const pick = (event) => map.pick(event.offsetX, event.offsetY, event.pointerType === "touch" ? 16 : 5);

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    travelled = pressed.size ? Infinity : 0;
    pressed.set(event.pointerId, [event.offsetX, event.offsetY]);
  });

  canvas.addEventListener("pointermove", (event) => {
    const [left, top] = [event.offsetX, event.offsetY];
    const last = pressed.get(event.pointerId);
    if (!last) return onHover(pick(event), left, top);
    pressed.set(event.pointerId, [left, top]);
    travelled += Math.hypot(left - last[0], top - last[1]);
    onHover(null);
    const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
    if (!other) return map.pan(left - last[0], top - last[1]);
    const span = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    map.zoom(span([left, top]) / span(last), ...other);
  });

  canvas.addEventListener("pointerup", (event) => {
    if (!pressed.delete(event.pointerId) || travelled > MOST_CLICK_PIXELS) return;
    onHover(null);
    onClick(pick(event));
  });
  canvas.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => onHover(null));

  canvas.addEventListener("wheel", (event) => {
    if (event.deltaY > 0 && map.isZoomedOut() && !event.ctrlKey) return; // the page scrolls on
    event.preventDefault();
    onHover(null);
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1); // a touchpad's pinch sets ctrlKey
    map.zoom(Math.exp(-Math.min(Math.max(pixels, -200), 200) / 400), event.offsetX, event.offsetY);
  });

  const keys = {
    ArrowLeft: () => map.pan(60, 0),
    ArrowRight: () => map.pan(-60, 0),
    ArrowUp: () => map.pan(0, 60),
    ArrowDown: () => map.pan(0, -60),
    "+": () => map.zoom(1.6),
    "-": () => map.zoom(1 / 1.6),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  byId("zoom-in").addEventListener("click", keys["+"]);
  byId("zoom-out").addEventListener("click", keys["-"]);
  byId("zoom-all").addEventListener("click", () => map.glideTo(map.scene.stage.frame));
}
