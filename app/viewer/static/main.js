// The page: holds the visitor's settings, asks the server for the view they describe, and shows it.
import { movieFrames, picture } from "./capture.js";
import { showControls } from "./controls.js";
import { h, sync } from "./dom.js";
import { readLink, writeLink } from "./link.js";
import { showSections } from "./scene.js";
import { connect, Refusal } from "./server.js";
import { change, NO_ZOOM, stage } from "./stage.js";
import { transport } from "./transport.js";

export function start(root, opening, gradio) {
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  const { busy, call, bytes, send } = connect(gradio, part("status"), opening.upload_limit);
  const fitTransport = transport(part("transport"));
  const link = readLink();
  /** What the visitor has asked for, and the reply on screen with the settings that it answers. */
  let settings = link.settings;
  let shown = null;
  let [asking, again, refresh, remembering] = [false, false, null, null];

  const page = {
    plotly: opening.plotly,
    settled: () => !again,
    set(changes) {
      settings = { ...settings, ...changes };
      ask();
    },
    pick(pixel) {
      settings = { ...settings, pixel: pixel.join(",") };
      change({ pixel });
      if (stage.scene.follows_pixel) page.set({ traced: settings.pixel });
      else remember();
    },
    act: (action) => attempt("Working", actions[action]),
  };

  const address = () => writeLink(shown.reply.linkable ? settings : null);
  // Safari refuses a page that rewrites its address at every step of a slider.
  const remember = () => (clearTimeout(remembering), (remembering = setTimeout(address, 400)));
  const open = (sample) => ((settings = { sample, tab: settings.tab ?? "" }), ask());

  function complain(error, attempted) {
    if (!(error instanceof Refusal)) throw error;
    const retry = (changes) => ((attempted = settings = { ...attempted, ...changes }), ask());
    part("complaint").textContent = error.message;
    showControls(part("remedies"), [], page);
    showControls(part("remedies"), error.controls, { ...page, set: retry });
    part("alert").hidden = false;
    part("alert").scrollIntoView({ block: "nearest" });
  }

  async function attempt(text, work) {
    part("alert").hidden = true;
    root.setAttribute("aria-busy", "true");
    await busy(text, work).catch(complain);
    root.setAttribute("aria-busy", asking);
  }

  /** Fetch the view for the latest settings. Changes made meanwhile become one more request. */
  async function ask(quietly = false) {
    clearTimeout(refresh);
    if (!quietly) {
      part("alert").hidden = true;
      root.setAttribute("aria-busy", "true");
    }
    if (asking) return void (again = true);
    [asking, again] = [true, false];
    const asked = settings;
    const fetchView = async () => show(await call("show", asked), asked);
    try {
      await (quietly ? fetchView() : busy("Forecasting", fetchView));
    } catch (error) {
      // The last view that worked stays, and its controls go back to what it shows.
      if (!again) {
        settings = shown?.settings ?? {};
        await show(shown?.reply ?? opening.reply, settings);
        complain(error, asked);
      }
    } finally {
      asking = false;
      if (again) ask();
      else root.setAttribute("aria-busy", "false");
    }
  }

  async function show(reply, asked) {
    const { scene } = reply;
    const same = reply.arrays === shown?.reply.arrays;
    const buffer = same ? stage.buffer : await bytes(reply.arrays);
    const previous = shown?.reply;
    const identity = { sample: reply.sample, tab: reply.tab };
    shown = { reply, settings: { ...asked, ...identity } };
    settings = { ...identity, ...settings };
    Object.assign(stage, { scene, buffer, pixel: scene.pixel, hover: null });
    if (!previous) Object.assign(stage, { time: scene.time }, link.stage);
    else if (previous.sample !== reply.sample)
      Object.assign(stage, { time: scene.time, zoom: NO_ZOOM });
    showChoices(reply);
    part("intro").textContent = scene.intro;
    showControls(part("options"), scene.controls, page);
    showSections(part("sections"), scene.sections, page);
    part("transport").hidden = !part("sections").querySelector(".panel");
    fitTransport();
    const scrolledPast = part("facts").getBoundingClientRect().bottom;
    if (previous?.tab !== reply.tab && scrolledPast < 0) scrollBy(0, scrolledPast);
    if (previous) remember();
    if (scene.refresh) refresh = setTimeout(() => ask(true), 1000 * scene.refresh);
  }

  function showChoices(reply) {
    sync(part("gallery"), reply.gallery, (tile) => tile.key + tile.badge, galleryTile);
    for (const [key, { element }] of part("gallery").widgets) {
      element.setAttribute("aria-pressed", key === reply.sample);
    }
    if (!again) selectTab(reply.tab);
    for (const name of ["title", "about", "facts", "credit"]) part(name).textContent = reply[name];
    showControls(part("settings"), reply.controls, page);
    part("link").disabled = !reply.linkable;
  }

  function galleryTile({ key, title, about, thumbnail, badge }) {
    const download = () =>
      attempt("Downloading", () => call("download", { key }).then(() => open(key)));
    const element = h(
      "button.tile",
      { title: about, onclick: badge ? download : () => open(key) },
      thumbnail ? h("img", { src: thumbnail, alt: "" }) : h("span.blank"),
      h("span.name", {}, title),
      badge ? h("span.badge", {}, badge) : null,
    );
    return { element, update() {} };
  }

  const tabs = opening.tabs.map(({ key, name }, index) => {
    const onclick = () => (selectTab(key), page.set({ tab: key }));
    const onkeydown = (event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      // After a click the arrows belong to the playhead; they walk the tabs for keyboard users.
      if (!by || event.target.clicked) return;
      event.preventDefault();
      const next = tabs.at((index + by) % tabs.length);
      next.focus();
      next.click();
    };
    const onpointerdown = (event) => (event.target.clicked = true);
    const onblur = (event) => (event.target.clicked = false);
    const attributes = { role: "tab", id: `tab-${key}`, "aria-controls": "view" };
    return h("button", { ...attributes, onclick, onkeydown, onpointerdown, onblur }, name);
  });
  part("tabs").append(...tabs);

  function selectTab(key) {
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab.id === `tab-${key}`);
      tab.tabIndex = tab.id === `tab-${key}` ? 0 : -1;
    }
    root.querySelector("#view").setAttribute("aria-labelledby", `tab-${key}`);
  }

  function uploadFiles(files) {
    if (!files.length) return;
    attempt("Uploading", async () => {
      const { sample } = await call("receive", { paths: await send(files) });
      open(sample);
    });
  }
  part("file").onchange = ({ target }) => (uploadFiles([...target.files]), (target.value = ""));
  root.ondragover = (event) => event.preventDefault();
  root.ondrop = (event) => (event.preventDefault(), uploadFiles([...event.dataTransfer.files]));

  const save = (href, download) => h("a", { href, download }).click();
  async function saveFromServer(what, suffix, extra = {}) {
    const { url, name } = await call("export", { what, suffix, settings, ...extra });
    save(url, name);
  }
  const sections = () => [...part("sections").children];
  const exports = {
    async picture() {
      const url = URL.createObjectURL(await picture(sections()));
      save(url, `wast-${shown.reply.tab}.png`);
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    },
    movie: async (suffix) =>
      saveFromServer("movie", suffix, { paths: await send(await movieFrames(sections())) }),
    numbers: (suffix) => saveFromServer("numbers", suffix),
    forecast: (suffix) => saveFromServer("forecast", suffix),
  };
  const actions = {
    fit: async () => (await call("prepare_fit", settings), gradio.startFit(), ask()),
    stop: async () => (await call("stop_fit"), ask()),
    checkpoint: () => saveFromServer("checkpoint", ".safetensors"),
  };
  for (const button of part("export").querySelectorAll("button")) {
    const [what, suffix] = button.value.split(" ");
    button.onclick = () => attempt("Exporting", () => exports[what](suffix));
  }
  document.addEventListener("click", ({ target }) => {
    if (!part("export").firstElementChild.contains(target)) part("export").open = false;
  });

  part("link").onclick = async ({ target }) => {
    const url = address();
    // The clipboard is closed to pages on plain HTTP, and to some embedded ones.
    const copied = await navigator.clipboard?.writeText(url).then(
      () => true,
      () => false,
    );
    if (!copied) return void prompt("Link to this view", url);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy link"), 1500);
  };
  part("theme").onclick = () => document.body.classList.toggle("dark");
  const recolour = () => shown && showSections(part("sections"), stage.scene.sections, page);
  new MutationObserver(recolour).observe(document.body, { attributeFilter: ["class"] });
  part("dismiss").onclick = () => (part("alert").hidden = true);
  part("more").open = matchMedia("(min-width: 861px)").matches;

  if (Object.keys(settings).length) ask();
  else show(opening.reply, {}).then(() => root.setAttribute("aria-busy", "false"), complain);
}
