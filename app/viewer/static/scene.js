// Lay out a scene: sections of panels, charts, tables and notes.
import { chart, pixelChart } from "./chart.js";
import { showControls } from "./controls.js";
import { clamp, h, number, rebuilt, sync } from "./dom.js";
import { aspectOf, colourBar, panel } from "./panel.js";

/** The side, in CSS pixels, below which a square panel stops being readable. */
const SMALLEST = { large: 168, medium: 140, small: 78 };
const GAP = 10;

const note = () =>
  rebuilt("div.callout", ({ text, tone }) => h(`p.${tone}`, { role: "note" }, text));

const table = () =>
  rebuilt("div.table", ({ title, columns, rows }) => {
    const cell = (value, best) =>
      h(best ? "td.best" : "td", {}, value === null ? "–" : number(value));
    const row = ({ label, colour, values, best }) => {
      const name = h(colour ? "span.keyed" : "span", { style: `--key:${colour}` }, label);
      const cells = values.map((value, index) => cell(value, best[index]));
      return h("tr", {}, h("th", { scope: "row" }, name), cells);
    };
    const head = h(
      "tr",
      {},
      h("td"),
      columns.map((name) => h("th", { scope: "col" }, name)),
    );
    return h("table", { "aria-label": title }, h("thead", {}, head), h("tbody", {}, rows.map(row)));
  });

/** The network from left to right, a row to each wavelet level; its blocks are buttons. */
const diagram = (_, page) =>
  rebuilt("div.diagram", ({ title, name, value, nodes, levels }) => {
    const at = (row, column) => `grid-row:${row + 1};grid-column:${column + 1}`;
    const lanes = levels.map((text, row) => h("span.lane", { style: at(row, 0) }, text));
    const boxes = nodes.map((node, index) => {
      const turn = Math.sign(node.row - (nodes[index - 1] ?? node).row);
      const onclick = () => page.set({ [name]: node.value });
      const pressed = String(node.value === value);
      const box = node.value
        ? h(
            "button.node",
            { onclick, "aria-pressed": pressed, "aria-label": node.help },
            node.label,
          )
        : h("span.node", {}, node.label);
      box.title = node.help;
      const arrow = index > 0 && h("span.arrow", { "aria-hidden": "true" }, "↗→↘"[turn + 1]);
      return h("div.step", { style: at(node.row, index + 1) }, arrow, box);
    });
    return h("div.network", { role: "group", "aria-label": title }, lanes, boxes);
  });

const KINDS = {
  Panel: panel,
  Chart: chart,
  PixelChart: pixelChart,
  Table: table,
  Note: note,
  Diagram: diagram,
};

function section(_, page) {
  const [title, help] = [h("h2"), h("p.help")];
  const [controls, grid, bars, others] = ["controls", "grid", "bars", "others"].map((name) =>
    h(`div.${name}`),
  );
  const element = h("section", {}, h("header", {}, title, help), controls, grid, bars, others);
  let spec, panels;

  // Rows of equal length: five panels that do not fit one row become three and two.
  function arrange() {
    if (!panels?.length) return;
    const aspect = aspectOf(panels[0]);
    const smallest = SMALLEST[spec.size] * Math.max(Math.min(aspect, Math.sqrt(aspect)), 0.7);
    const fewest = aspect > 3 ? 1 : 2;
    const most = Math.max(Math.floor((grid.clientWidth + GAP) / (smallest + GAP)), fewest);
    const group = spec.group ?? panels.length;
    const columns = clamp(Math.ceil(group / Math.ceil(group / most)), 1, most);
    grid.style.gridTemplateColumns = `repeat(${columns}, minmax(0, ${1.8 * smallest}px))`;
  }
  const observer = new ResizeObserver(() => requestAnimationFrame(arrange));
  observer.observe(grid);

  const fill = (parent, items) =>
    sync(
      parent,
      items,
      (item) => item.kind + item.title,
      (item) => KINDS[item.kind](item, page),
    );

  function update(next) {
    spec = next;
    panels = spec.items.filter((item) => item.kind === "Panel");
    title.textContent = spec.title;
    help.textContent = spec.help;
    element.setAttribute("aria-label", spec.title);
    grid.classList.toggle("grouped", spec.group !== null);
    element.moving = panels.some((item) => item.frames.shape[0] > 1 || item.before);
    showControls(controls, spec.controls, page);
    fill(grid, panels);
    fill(
      others,
      spec.items.filter((item) => item.kind !== "Panel"),
    );
    const mapped = panels.filter((item) => item.frames.shape[1] === 1);
    const scales = new Map(mapped.map(({ scale }) => [JSON.stringify(scale), scale]));
    const gaps = panels.some((item) => item.frames.gaps);
    bars.replaceChildren(...[...scales.values()].map(colourBar));
    if (gaps) bars.append(h("div.colour-bar", {}, h("i.hatched"), h("span", {}, "missing")));
    arrange();
  }
  function remove() {
    observer.disconnect();
    fill(grid, []);
    fill(others, []);
  }
  return { element, update, remove };
}

export function showSections(parent, sections, page) {
  sync(
    parent,
    sections,
    (spec) => spec.title,
    (spec) => section(spec, page),
  );
}
