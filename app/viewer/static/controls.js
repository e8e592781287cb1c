// The controls that form.py declares, as the browser's own form elements.
import { h, number, rebuilt, sync, withUnits } from "./dom.js";

const labelled = (spec, ...children) =>
  h("label.control", { title: spec.help || null }, h("span.name", {}, spec.label), ...children);

/** Show `value`, unless the visitor has already moved on to another. */
const assign = (input, value, page) => page.settled() && (input.value = value);

function menu(spec, page) {
  const option = (o) => h("option", { value: o.value }, o.tag ? `${o.label} (${o.tag})` : o.label);
  const onchange = () => page.set({ [spec.name]: select.value });
  const select = h("select", { onchange, "aria-label": spec.label }, spec.options.map(option));
  select.value = spec.value;
  return { element: labelled(spec, select), update: (next) => assign(select, next.value, page) };
}

function buttons(spec, page) {
  const inputs = spec.options.map(({ value }) => {
    const onchange = () => page.set({ [spec.name]: value });
    return h("input", { type: "radio", name: spec.name, value, onchange });
  });
  const segments = inputs.map((input, i) => h("label", {}, input, spec.options[i].label));
  const group = h("div.segments", { role: "radiogroup", "aria-label": spec.label }, segments);
  const update = (next) => inputs.forEach((input) => (input.checked = input.value === next.value));
  return { element: h("div.control.wide", {}, h("span.name", {}, spec.label), group), update };
}

function slider(spec, page) {
  const output = h("span.value");
  const input = h("input", { type: "range", min: spec.low, max: spec.high, step: spec.step });
  input.setAttribute("aria-label", spec.label);
  input.value = spec.value;
  const echo = () => (output.textContent = withUnits(number(+input.value, 7), spec.units));
  input.oninput = () => (echo(), page.set({ [spec.name]: input.value }));
  const update = (next) => (assign(input, next.value, page), echo());
  return { element: labelled(spec, output, input), update };
}

function text(spec, page) {
  const onchange = () => page.set({ [spec.name]: input.value });
  const input = h("input", { type: "text", placeholder: spec.hint, spellcheck: "false", onchange });
  const update = (next) => input !== document.activeElement && (input.value = next.value);
  return { element: labelled(spec, input), update };
}

function checklist(spec, page) {
  const ticked = () => inputs.filter((input) => input.checked).map((input) => input.value);
  const onchange = () => page.set({ [spec.name]: ticked().join("|") });
  const inputs = spec.options.map(({ value, disabled }) =>
    h("input", { type: "checkbox", value, disabled, onchange }),
  );
  const rows = (wanted) =>
    spec.options.flatMap((option, i) => {
      const tag = option.tag ? h("span.tag", {}, option.tag) : null;
      const why = option.help ? h("small", {}, option.help) : null;
      return wanted(option) ? [h("label.tick", {}, inputs[i], option.label, tag, why)] : [];
    });
  const folded = (summary, list) =>
    list.length > 0 && h("details", {}, h("summary", {}, `${summary} (${list.length})`), list);
  const element = h(
    "fieldset.control.wide",
    {},
    h("legend.name", {}, spec.label),
    rows((option) => !option.tag && !option.disabled),
    folded(
      "Trained on other data",
      rows((option) => option.tag && !option.disabled),
    ),
    folded(
      "Do not fit this sequence",
      rows((option) => option.disabled),
    ),
  );
  function update(next) {
    if (!page.settled()) return;
    for (const input of inputs) {
      input.checked = next.value.includes(input.value);
      if (input.checked) input.closest("fieldset details")?.setAttribute("open", "");
    }
  }
  return { element, update };
}

const button = (_, page) =>
  rebuilt("div.control.action", ({ label, action, settings, primary }) => {
    const onclick = () => (action ? page.act(action) : page.set(settings));
    return h(primary ? "button.button.primary" : "button.button", { onclick }, label);
  });

const KINDS = {
  Menu: menu,
  Buttons: buttons,
  Slider: slider,
  Text: text,
  Checklist: checklist,
  Button: button,
};

/** Fill `parent` with controls. One is rebuilt only when more than its value has changed. */
export function showControls(parent, specs, page) {
  const keyOf = (spec) => JSON.stringify({ ...spec, value: null });
  sync(parent, specs, keyOf, (spec) => KINDS[spec.kind](spec, page));
}
