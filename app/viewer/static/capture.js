// Paint sections of the page onto a canvas, so that an exported picture is what the visitor sees.
import { h } from "./dom.js";
import { change, stage } from "./stage.js";

const MARGIN = 16;
/** Pixels over all frames of a movie; longer ones are drawn smaller. */
const MOVIE_PIXELS = 24e6;

const png = (canvas) => new Promise((resolve) => canvas.toBlob(resolve));
const heightOf = (sections) => sections.reduce((sum, s) => sum + s.offsetHeight + MARGIN, MARGIN);

async function chartImage(plot) {
  await plot.parentElement.draw();
  const size = { width: plot.clientWidth, height: plot.clientHeight };
  // An image cannot load the page's font, so the chart is laid out again in one that it has.
  const figure = { data: plot.data, layout: { ...plot.layout, font: { family: "Arial" } } };
  const image = h("img", { src: await window.Plotly.toImage(figure, { format: "svg", ...size }) });
  await image.decode();
  return image;
}

function paintText(context, node, style) {
  context.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
  context.fillStyle = style.color;
  context.textBaseline = "middle";
  const range = new Range();
  for (const word of node.data.matchAll(/[^\s-]+-?|-/g)) {
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    const box = range.getBoundingClientRect();
    context.fillText(word[0], box.x, box.y + box.height / 2);
  }
}

function paint(context, element, charts) {
  const style = getComputedStyle(element);
  const { x, y, width, height } = element.getBoundingClientRect();
  if (!width || style.visibility === "hidden" || element.matches("input, .cross")) return;
  context.save();
  context.globalAlpha *= style.opacity;
  context.fillStyle = style.backgroundColor;
  context.fillRect(x, y, width, height);
  if (element.matches(".keyed")) {
    context.fillStyle = style.getPropertyValue("--key");
    context.fillRect(x, y + height / 2 - 4, 8, 8);
  }
  if (style.overflow !== "visible") {
    context.beginPath();
    context.rect(x, y, width, height);
    context.clip();
  }
  if (element.matches("canvas, .plot")) {
    context.imageSmoothingEnabled = style.imageRendering !== "pixelated";
    if (style.mixBlendMode !== "normal") context.globalCompositeOperation = style.mixBlendMode;
    context.drawImage(charts.get(element) ?? element, x, y, width, height);
  } else if (element.matches("select")) {
    context.font = `${style.fontSize} ${style.fontFamily}`;
    context.fillStyle = style.color;
    context.fillText(element.selectedOptions[0]?.text ?? "", x + 8, y + 0.65 * height);
  } else {
    for (const node of element.childNodes) {
      if (node instanceof Element) paint(context, node, charts);
      else paintText(context, node, style);
    }
  }
  context.restore();
}

function compose(sections, charts, scale) {
  const width = Math.round(scale * (sections[0].offsetWidth + 2 * MARGIN));
  const canvas = h("canvas", { width, height: Math.round(scale * heightOf(sections)) });
  const context = canvas.getContext("2d");
  context.fillStyle = getComputedStyle(sections[0]).getPropertyValue("--page");
  context.fillRect(0, 0, canvas.width, canvas.height);
  let top = MARGIN;
  for (const section of sections) {
    const { x, y } = section.getBoundingClientRect();
    context.setTransform(scale, 0, 0, scale, scale * (MARGIN - x), scale * (top - y));
    paint(context, section, charts);
    top += section.offsetHeight + MARGIN;
  }
  return canvas;
}

async function chartImages(sections) {
  const plots = sections.flatMap((section) => [...section.querySelectorAll(".plot")]);
  return new Map(await Promise.all(plots.map(async (plot) => [plot, await chartImage(plot)])));
}

export async function picture(sections) {
  return png(compose(sections, await chartImages(sections), 2));
}

/** One PNG file for each step of the playhead, of the sections that move with it. */
export async function movieFrames(all) {
  const moving = all.filter((section) => section.moving);
  const sections = moving.length ? moving : all;
  const charts = await chartImages(sections);
  const { first, last } = stage.scene.timeline;
  const pixels = (last - first + 1) * sections[0].offsetWidth * heightOf(sections);
  const scale = Math.min(Math.sqrt(MOVIE_PIXELS / pixels), 1);
  const [before, pictures] = [stage.time, []];
  for (let time = first; time <= last; time++) {
    change({ time });
    pictures.push(png(compose(sections, charts, scale)));
  }
  change({ time: before });
  return (await Promise.all(pictures)).map((blob, index) => new File([blob], `${index}.png`));
}
