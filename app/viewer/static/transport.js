// The bar that plays, steps, scrubs and zooms every panel, and its keys. It never calls the server.
import { h, timeName } from "./dom.js";
import { cellAt, placeName } from "./panel.js";
import { change, shownTime, stage, watch, zoomBy, zoomTo } from "./stage.js";

const FRAME_MS = 220;
const ZOOM_STEP = 1.5;
const LABEL_WIDTH = 28;

/** Wire up the bar, and return a function that fits it to the current scene. */
export function transport(bar) {
  const part = (name) => bar.querySelector(`[data-part=${name}]`);
  const [slider, cells, play, where] = ["frame", "cells", "play", "where"].map(part);
  let timer = null;

  function advance(by) {
    const { first, last } = stage.scene.timeline;
    const count = last - first + 1;
    change({ time: first + ((shownTime() - first + by + count) % count) });
  }
  function playing(on) {
    clearInterval(timer);
    timer = on ? setInterval(() => advance(1), FRAME_MS) : null;
    play.setAttribute("aria-label", on ? "Pause" : "Play");
  }
  const seek = (time) => (playing(false), change({ time }));
  const step = (by) => (playing(false), advance(by));
  const actions = {
    play: () => playing(timer === null),
    back: () => step(-1),
    forward: () => step(1),
    in: () => zoomBy(ZOOM_STEP),
    out: () => zoomBy(1 / ZOOM_STEP),
    fit: () => zoomTo(1, 0, 0),
  };
  for (const [name, action] of Object.entries(actions)) part(name).onclick = action;
  slider.oninput = () => seek(+slider.value);

  const keys = {
    " ": "play",
    ArrowLeft: "back",
    ArrowRight: "forward",
    "+": "in",
    "=": "in",
    "-": "out",
    0: "fit",
  };
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (!(key in keys) || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey)
      return;
    const typing =
      target.matches("input, select") && !(target === slider && !key.startsWith("Arrow"));
    if (typing || (key === " " && target.matches("button, summary"))) return;
    event.preventDefault();
    actions[keys[key]]();
  });

  function describe() {
    const { scene, hover, zoom } = stage;
    const time = shownTime();
    const index = time - scene.timeline.first;
    const when = scene.timeline.stamps[index];
    slider.value = time;
    slider.setAttribute(
      "aria-valuetext",
      `${scene.timeline.names?.[index] ?? timeName(time)}, ${when}`,
    );
    [...cells.children].forEach((cell, i) => cell.classList.toggle("current", i === index));
    where.textContent =
      hover?.space === "frame" ? placeName(cellAt(hover, scene, scene.flip)) : when;
    part("fit").textContent = `${+zoom.k.toFixed(1)}×`;
  }
  watch(describe);

  return function fit() {
    const { first, last, names, fed_back: fedBack } = stage.scene.timeline;
    const count = last - first + 1;
    const every = Math.ceil(count / Math.max(Math.floor(cells.clientWidth / LABEL_WIDTH), 4));
    const cell = (_, index) => {
      const time = first + index;
      const kind = time <= 0 ? "past" : fedBack !== null && time > fedBack ? "fed-back" : "future";
      return h(`span.${kind}`, {}, time % every === 0 ? (names?.[index] ?? timeName(time)) : "");
    };
    cells.replaceChildren(...Array.from({ length: count }, cell));
    Object.assign(slider, { min: first, max: last });
    slider.style.setProperty("--cells", count);
    describe();
  };
}
