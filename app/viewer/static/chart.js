// Plotly charts in the page's colours. Plotly is large, so it loads after the frames are drawn.
import { Frames } from "./arrays.js";
import { h } from "./dom.js";
import { placeName } from "./panel.js";
import { stage, watch } from "./stage.js";

const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
let loading;

function plotly(url) {
  loading ??= new Promise((onload, onerror) =>
    document.head.append(h("script", { src: url, onload, onerror })),
  );
  return loading.then(() => window.Plotly);
}

function themed({ traces, layout }, element) {
  const style = getComputedStyle(element);
  const [ink, soft, line] = ["--ink", "--soft", "--line"].map((n) => style.getPropertyValue(n));
  const axis = { gridcolor: line, linecolor: line, zerolinecolor: line, automargin: true };
  Object.assign(axis, {
    fixedrange: true,
    exponentformat: "e",
    title: { standoff: 8, font: { size: 12 } },
  });
  const template = {
    layout: {
      font: { family: style.fontFamily, size: 12, color: soft },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 8, r: 8, t: 8, b: 8 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", font: { size: 11 } },
      bargap: 0.3,
      hoverlabel: {
        bgcolor: style.getPropertyValue("--card"),
        font: { color: ink },
        namelength: -1,
      },
      xaxis: { ...axis, showgrid: false, zeroline: false },
      yaxis: axis,
    },
  };
  // Plotly reads tags in its text, and names and units come from users' files.
  const text = JSON.stringify({ data: traces, layout: { ...layout, template } });
  return JSON.parse(text.replaceAll("<", "&lt;").replaceAll("var(--ink)", ink));
}

/** A chart that `figureOf(spec)` describes, drawn when it is near the screen. */
function plot(page, figureOf, redrawOn = "") {
  const [title, area] = [h("b"), h("div.plot", { role: "img" })];
  const element = h("figure.chart", {}, h("figcaption", {}, title), area);
  let spec, near, stale;

  async function draw() {
    const Plotly = await plotly(page.plotly);
    if (!stale || !element.isConnected) return;
    stale = false;
    const figure = figureOf(spec);
    title.textContent = figure.title;
    area.setAttribute("aria-label", figure.title);
    await Plotly.react(area, { ...themed(figure, element), config: CONFIG });
    area.setAttribute("aria-busy", stale);
  }
  function refresh() {
    stale = true;
    area.setAttribute("aria-busy", true);
    // After the next paint, so that the frames never wait for a chart.
    if (near) requestAnimationFrame(() => setTimeout(draw));
  }
  const observer = new IntersectionObserver(
    (entries) => (near = entries.at(-1).isIntersecting) && stale && refresh(),
    { rootMargin: "600px" },
  );
  observer.observe(element);
  const unwatch = watch((changes) => redrawOn in changes && refresh());
  element.draw = draw;
  return {
    element,
    update(next) {
      spec = next;
      title.textContent ||= spec.title;
      refresh();
    },
    remove() {
      unwatch();
      observer.disconnect();
      window.Plotly?.purge(area);
    },
  };
}

export const chart = (_, page) => plot(page, (spec) => spec);

/** The picked pixel through time, read from arrays that the browser already holds. */
export const pixelChart = (_, page) => plot(page, pixelFigure, "pixel");

function pixelFigure({ title, layout, lines }) {
  const traces = lines.map(({ frames: packed, start, style }) => {
    const frames = new Frames(packed);
    const slots = Array.from({ length: frames.count }, (_, slot) => slot);
    const mean = (values) => values.reduce((a, b) => a + b) / values.length;
    const y = slots.map((slot) => mean(frames.at(slot, ...stage.pixel)));
    return { ...style, x: slots.map((slot) => start + slot), y };
  });
  return { title: `${title}: ${placeName(stage.pixel)}`, traces, layout };
}
