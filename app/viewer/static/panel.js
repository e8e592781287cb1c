// One image panel: follows the playhead and the zoom, and reads out the value under the pointer.
import { Frames, palette } from "./arrays.js";
import { clamp, h, number, timeName, withUnits } from "./dom.js";
import { change, NO_ZOOM, shownTime, stage, watch, zoomBy, zoomTo } from "./stage.js";

const DRAG_THRESHOLD = 4;

export function panel(_, page) {
  const title = h("b");
  const note = h("span.note");
  const canvas = h("canvas", { role: "img" });
  const backdrop = h("canvas.backdrop", { "aria-hidden": "true" });
  const [badge, readout, empty] = [h("span.badge"), h("span.readout"), h("span.empty")];
  const [cross, pin] = [h("i.cross"), h("i.pin")];
  const frame = h("div.frame", {}, canvas, backdrop, pin, cross, badge, readout, empty);
  const element = h("figure.panel", {}, h("figcaption", {}, title, note), frame);
  let spec, frames, before, shown, drag;

  const flipped = () => spec.space === "frame" && stage.scene.flip;
  const zoom = () => (spec.space === "kernel" ? NO_ZOOM : stage.zoom);

  /** The array and slot to show at `time`, and what to call it. */
  function slotAt(time) {
    const offset = time - spec.start;
    if (offset < 0 && before) {
      const slot = Math.max(before.count + offset, 0);
      return { frames: before, slot, label: `${timeName(time)} · past` };
    }
    const span = spec.span ?? frames.count;
    if (spec.outside && (offset < 0 || offset >= span)) return { frames: null, label: "" };
    const slot = clamp(Math.floor((offset * frames.count) / span), 0, frames.count - 1);
    const fedBack = spec.fed_back !== null && slot >= spec.fed_back;
    const name = spec.labels?.[slot] ?? timeName(spec.start + slot);
    return { frames, slot, fedBack, label: fedBack ? `${name} · fed back` : name };
  }

  function draw() {
    const next = slotAt(shownTime());
    if (shown?.frames !== next.frames || shown.slot !== next.slot) {
      next.frames?.paint(canvas, next.slot, spec.scale, flipped());
      frame.classList.toggle("blank", !next.frames);
      frame.classList.toggle("fed-back", Boolean(next.fedBack));
      badge.textContent = next.label;
      empty.textContent = next.frames ? "" : spec.outside;
    }
    shown = next;
  }

  function magnify() {
    const { k, u, v } = zoom();
    const transform = `scale(${k}) translate(${-100 * u}%, ${-100 * v}%)`;
    canvas.style.transform = backdrop.style.transform = transform;
    frame.classList.toggle("zoomed", k > 1);
    frame.classList.toggle("smooth", k < 2 && (frames.channels > 1 || frames.width > 160));
  }

  function place(marker, point) {
    marker.hidden = !point || !shown.frames;
    if (marker.hidden) return;
    const { k, u, v } = zoom();
    marker.style.left = `${100 * k * (point.u - u)}%`;
    marker.style.top = `${100 * k * (point.v - v)}%`;
  }

  function mark() {
    const hover = stage.hover?.space === spec.space ? stage.hover : null;
    place(cross, hover);
    place(pin, spec.pickable && stage.pixel && centreOf(stage.pixel));
    readout.textContent = "";
    if (!hover || !shown.frames) return;
    const values = shown.frames.at(shown.slot, ...cellAt(hover, shown.frames, flipped()));
    const text = values.map((value) => number(value, values.length > 1 ? 3 : 5)).join("  ");
    readout.textContent = values.some(Number.isNaN) ? "missing" : withUnits(text, spec.scale.units);
  }

  function pointAt(event) {
    const box = frame.getBoundingClientRect();
    const [x, y] = [(event.clientX - box.x) / box.width, (event.clientY - box.y) / box.height];
    const { k, u, v } = zoom();
    return { space: spec.space, x, y, u: u + x / k, v: v + y / k };
  }

  frame.onpointerdown = (event) => {
    drag = { x: event.clientX, y: event.clientY, zoom: zoom(), moved: false };
    frame.setPointerCapture(event.pointerId);
    change({ hover: pointAt(event) });
  };
  frame.onpointermove = (event) => {
    if (drag) {
      const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
      const { k, u, v } = drag.zoom;
      drag.moved ||= Math.hypot(dx, dy) > DRAG_THRESHOLD;
      if (k > 1) zoomTo(k, u - dx / frame.clientWidth / k, v - dy / frame.clientHeight / k);
    }
    change({ hover: pointAt(event) });
  };
  frame.onpointerup = (event) => {
    if (drag && !drag.moved && spec.pickable) {
      page.pick(cellAt(pointAt(event), stage.scene, stage.scene.flip));
    }
    drag = null;
  };
  frame.onpointercancel = () => (drag = null);
  // A finger leaves as it lifts, and its reading should stay.
  frame.onpointerleave = (event) => event.pointerType === "mouse" && change({ hover: null });
  frame.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // A plain wheel scrolls the page.
    event.preventDefault();
    const { x, y } = pointAt(event);
    zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), x, y);
  };

  const remove = watch((changes) => {
    if ("time" in changes) draw();
    if ("zoom" in changes) magnify();
    mark();
  });

  function update(next) {
    spec = next;
    frames = new Frames(spec.frames);
    before = spec.before && new Frames(spec.before);
    title.textContent = spec.title;
    note.textContent = note.title = spec.note;
    title.style.setProperty("--key", spec.colour);
    title.classList.toggle("keyed", Boolean(spec.colour));
    canvas.setAttribute("aria-label", spec.title);
    frame.classList.toggle("pickable", spec.pickable);
    frame.style.aspectRatio = aspectOf(spec);
    backdrop.hidden = !spec.backdrop;
    if (spec.backdrop) {
      const grey = { low: 0, high: 1, colours: [0, 255].map((level) => [level, level, level]) };
      new Frames(spec.backdrop).paint(backdrop, 0, grey, flipped());
    }
    shown = null;
    draw();
    magnify();
    mark();
  }
  return { element, update, remove };
}

export const aspectOf = (spec) =>
  spec.space === "frame" ? clamp(stage.scene.width / stage.scene.height, 1 / 3, 5) : 1;

/** The `[row, column]` of an array of this size that is drawn at a point. */
export function cellAt({ u, v }, { height, width }, flip) {
  const row = clamp(Math.floor(v * height), 0, height - 1);
  return [flip ? height - 1 - row : row, clamp(Math.floor(u * width), 0, width - 1)];
}

function centreOf([row, column]) {
  const { height, width, flip } = stage.scene;
  return { u: (column + 0.5) / width, v: ((flip ? height - 1 - row : row) + 0.5) / height };
}

/** A pixel of the working frame in words: its coordinates where it has them. */
export function placeName([row, column]) {
  const name = (axis, index, fallback) =>
    axis
      ? `${axis.name} ${number(axis.values[index], Math.abs(axis.values[index]) < 1e3 ? 5 : 7)}`
      : `${fallback} ${index}`;
  return `${name(stage.scene.y, row, "row")}, ${name(stage.scene.x, column, "column")}`;
}

export function colourBar(scale) {
  const { label, low, high, units } = scale;
  const bar = h("canvas", { width: 256, height: 1, "aria-hidden": "true" });
  const image = new ImageData(new Uint8ClampedArray(palette(scale).buffer), 256, 1);
  bar.getContext("2d").putImageData(image, 0, 0);
  const narrowness = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low));
  const digits = clamp(2 + Math.ceil(narrowness), 2, 8);
  const nearZero = !scale.log && Math.abs(low) < 1e-3 * (high - low);
  const ends = [number(nearZero ? 0 : low, digits), withUnits(number(high, digits), units)];
  const name = label && h("span.note", {}, label);
  return h("div.colour-bar", {}, name || null, h("span", {}, ends[0]), bar, h("span", {}, ends[1]));
}
