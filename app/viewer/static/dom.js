// Build and update elements. Text only ever enters the page as text nodes, never as markup.

/** `h("button.primary", {onclick}, "Go")`; false and null attributes and children are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

/**
 * Make `parent` hold one widget per spec. `create(spec)` gives `{element, update, remove?}`.
 * A widget whose key persists is updated in place, so focus and a drag survive a redraw.
 */
export function sync(parent, specs, keyOf, create) {
  const old = parent.widgets ?? new Map();
  parent.widgets = new Map(specs.map((s) => [keyOf(s), old.get(keyOf(s)) ?? create(s)]));
  for (const [key, widget] of old) {
    if (parent.widgets.has(key)) continue;
    widget.remove?.();
    widget.element.remove();
  }
  specs.forEach((spec, index) => {
    const widget = parent.widgets.get(keyOf(spec));
    const occupant = parent.children[index] ?? null;
    if (occupant !== widget.element) parent.insertBefore(widget.element, occupant);
    widget.update(spec);
  });
}

/** A widget that is rebuilt whenever its spec changes, keeping the focus on the same button. */
export function rebuilt(selector, build) {
  const element = h(selector);
  const focusable = () => [...element.querySelectorAll("button, input")];
  let built;
  const update = (spec) => {
    // Replacing a button between press and release would swallow the click.
    if (built === (built = JSON.stringify(spec))) return;
    const focused = focusable().indexOf(document.activeElement);
    element.replaceChildren(...[build(spec)].flat().filter(Boolean));
    focusable()[focused]?.focus({ preventScroll: true });
  };
  return { element, update };
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function number(value, digits = 4) {
  if (!Number.isFinite(value)) return "missing";
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 1e-4 && size < 1e7);
  const rounded = +value.toPrecision(digits);
  const text = plain ? String(rounded) : rounded.toExponential();
  return text.replace("e+", "e").replaceAll("-", "−");
}

export const withUnits = (text, units) => (units ? `${text} ${units}` : text);

/** Time counts frames from the last one the models saw, which is "now". */
export const timeName = (time) => (time === 0 ? "now" : time > 0 ? `+${time}` : `−${-time}`);
