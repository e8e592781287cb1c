// What all panels share: the playhead, the zoom, the pointer's place and the picked pixel.
import { clamp } from "./dom.js";

const MAX_ZOOM = 32;
export const NO_ZOOM = { k: 1, u: 0, v: 0 };
const watchers = new Set();

export const stage = {
  scene: null,
  /** The scene's arrays, as the bytes that the server packed. */
  buffer: null,
  time: 1,
  /** The magnification, and the top left corner of what is visible as a share of the frame. */
  zoom: NO_ZOOM,
  /** `{space, u, v}`: panels of the same space mark the same place. */
  hover: null,
  /** `[row, column]` in the working frame. */
  pixel: null,
};

export function change(changes) {
  Object.assign(stage, changes);
  for (const watcher of watchers) watcher(changes);
}

/** Call `watcher` with every change, until the returned function is called. */
export function watch(watcher) {
  watchers.add(watcher);
  return () => watchers.delete(watcher);
}

/** The playhead, within the frames that this scene has. */
export function shownTime() {
  const { first, last } = stage.scene.timeline;
  return clamp(stage.time, first, last);
}

/** The nearest zoom that stays within the frame. */
export function bounded(k, u, v) {
  k = clamp(k, 1, MAX_ZOOM);
  return { k, u: clamp(u, 0, 1 - 1 / k), v: clamp(v, 0, 1 - 1 / k) };
}

export const zoomTo = (k, u, v) => change({ zoom: bounded(k, u, v) });

/** Magnify about the point `x`, `y`, given as shares of a panel's width and height. */
export function zoomBy(factor, x = 0.5, y = 0.5) {
  const { k, u, v } = stage.zoom;
  const next = clamp(k * factor, 1, MAX_ZOOM);
  zoomTo(next, u + x / k - x / next, v + y / k - y / next);
}
