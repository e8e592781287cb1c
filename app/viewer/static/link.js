// A view of a sample as a URL: the settings, the playhead and the zoom.
import { bounded, stage } from "./stage.js";

/** Parameters that Gradio and the Hub put in the address for their own use. */
const foreign = (name) => name.startsWith("__") || name === "view" || name === "logs";

/** Read the address: the settings for the server, and the playhead and zoom for the stage. */
export function readLink() {
  const own = [...new URLSearchParams(location.search)].filter(([name]) => !foreign(name));
  const { time, zoom, ...settings } = Object.fromEntries(own);
  const magnified = zoom?.split(",").map(Number);
  const linked = {};
  if (magnified?.length === 3 && magnified.every(Number.isFinite))
    linked.zoom = bounded(...magnified);
  if (/^-?\d+$/.test(time)) linked.time = +time;
  return { settings, stage: linked };
}

/** Write the view into the address bar, and return the address. */
export function writeLink(settings) {
  const kept = [...new URLSearchParams(location.search)].filter(([name]) => name === "__theme");
  const query = new URLSearchParams([...Object.entries(settings ?? {}), ...kept]);
  const { k, u, v } = stage.zoom;
  if (settings) query.set("time", stage.time);
  if (settings && k > 1)
    query.set(
      "zoom",
      [k, u, v].map((value) => +value.toFixed(4)),
    );
  const url = new URL(location);
  url.search = query;
  history.replaceState(null, "", url);
  return url.href;
}
