// What the explorables are made of. Each gets its own copy of this file and of maths.js.

// Defines <slb-name>. `build` takes the setup from Python and the element, and returns the content
// and a function that draws it. A shadow root keeps the host's styles out.
function define(name, build) {
  if (customElements.get(`slb-${name}`)) return;
  customElements.define(`slb-${name}`, class extends HTMLElement {
    connectedCallback() {
      if (this.shadowRoot) return;
      const setup = JSON.parse(this.dataset.setup);
      const { content, draw } = build(setup, this);
      const card = el("div", { class: "card" }, content);
      // The book turns its page on an arrow key that reaches it.
      card.onkeydown = (event) => { if (event.key.startsWith("Arrow")) event.stopPropagation(); };
      this.attachShadow({ mode: "open" }).append(el("style", {}, setup.css), card);
      if (!draw) return;
      draw();
      // Pictures are drawn in screen pixels, so that their text never shrinks. The ruler has
      // no height, so only a change of width redraws them.
      const ruler = card.appendChild(el("div"));
      new ResizeObserver(() => requestAnimationFrame(() => draw())).observe(ruler);
    }
  });
}

// Strings among the children become text nodes, never markup.
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity));
  return element;
}
function set(element, attributes) {
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
  return element;
}
const el = (tag, attributes = {}, ...children) =>
  fill(set(document.createElement(tag), attributes), children);
const svg = (tag, attributes = {}, ...children) =>
  fill(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);

const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const fixed = (x, digits = 2) => x.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
function rounded(x) {
  if (Number.isFinite(x) && Math.abs(x) > 1e6) return x > 0 ? "over 10⁶" : "under −10⁶";
  return x.toLocaleString("en", { maximumSignificantDigits: 3 }).replace("-", "−");
}
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const tint = (colour, share) => `color-mix(in srgb, ${colour} ${100 * share}%, transparent)`;

const box = (name, ...children) => el("div", { class: name }, children);
const instruction = (words) => el("p", { class: "instruction" }, words);
const statusLine = () => el("p", { role: "status" });
const named = (name, colour) =>
  el("span", { class: "named" }, el("i", { style: `background: ${colour}` }), name);
const reading = (name, value) => el("div", { class: "reading" }, el("b", {}, value), name);
const sigmaMin = () => el("span", {}, "σ", el("sub", {}, "min"));

// A table with headings. `cell(i, j)` gives each <td>.
const matrix = (caption, rows, columns, cell) => el("table", {},
  el("caption", {}, caption),
  el("tr", {}, el("th"), columns.map((name) => el("th", { scope: "col" }, name))),
  rows.map((name, i) =>
    el("tr", {}, el("th", { scope: "row" }, name), columns.map((_, j) => cell(i, j)))));
const shaded = (colour, share, ...words) =>
  el("td", { style: `background: ${tint(colour, 0.05 + 0.5 * clamp(share, 0, 1))}` }, words);

function button(words, action) {
  const element = el("button", { type: "button" }, words);
  element.onclick = () => { if (element.getAttribute("aria-disabled") !== "true") action(); };
  return element;
}
// Not `disabled`, which would throw a keyboard user's focus out.
const enable = (element, enabled) => set(element, { "aria-disabled": !enabled });

// Buttons of which one is down: `chosen` is its number.
function choice(label, names, changed) {
  const group = el("div", { class: "buttons", role: "group", "aria-label": label });
  const buttons = names.map((name, k) => button(name, () => { choose(k); changed(); }));
  function choose(chosen) {
    group.chosen = chosen;
    buttons.forEach((element, k) => set(element, { "aria-pressed": k === chosen }));
  }
  choose(0);
  return fill(group, buttons);
}

// A button that repeats `step` until `stop` is called. Screen readers hear only the last status.
function runner(step, status) {
  let timer = null;
  const element = button("Run", () => {
    if (timer) return element.stop();
    const tick = () => (element.isConnected ? step() : element.stop());
    timer = setInterval(tick, stillness.matches ? 600 : 110);
    fill(element, "Pause");
    set(status, { "aria-live": "off" });
  });
  element.stop = () => {
    clearInterval(timer);
    timer = null;
    fill(element, "Run");
    set(status, { "aria-live": "polite" });
  };
  return element;
}

// A picture of a fixed height. `paint` gives its width to a function that returns the shapes.
function picture(height, label) {
  const canvas = svg("svg", { height, role: "img", "aria-label": label });
  const frame = box("picture", canvas);
  frame.paint = (shapes) => {
    fill(set(canvas, { viewBox: `0 0 ${frame.width()} ${height}` }), shapes(frame.width()));
  };
  frame.width = () => frame.clientWidth || 330; // a hidden picture has none
  // In percentages, so that a knob keeps its place when a printer shrinks the picture.
  frame.position = ([x, y]) => `left: ${(100 * x) / frame.width()}%; top: ${(100 * y) / height}%`;
  return frame;
}

// A linear map from data to pixels; `back` undoes it.
function scale(low, high, from, to) {
  const map = (value) => from + ((value - low) / (high - low)) * (to - from);
  map.back = (pixel) => low + ((pixel - from) / (to - from)) * (high - low);
  return map;
}

const line = (points, style) => svg("polyline", { points: points.join(" "), ...style });
const disc = ([cx, cy], r, style) => svg("circle", { cx, cy, r, ...style });
const block = (x, y, width, height, style) => svg("rect", { x, y, width, height, ...style });
const text = ([x, y], words, anchor = "middle", style = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...style }, words);

// A line, bent towards `via` if that is given, with a head that ends exactly at `to`.
function arrow(from, to, colour, width, via = from) {
  const angle = Math.atan2(to[1] - via[1], to[0] - via[0]);
  const size = Math.min(6 + 1.6 * width, Math.hypot(to[0] - from[0], to[1] - from[1]));
  const back = (length, turn) =>
    [to[0] - length * Math.cos(angle + turn), to[1] - length * Math.sin(angle + turn)];
  return svg("g", { fill: colour },
    svg("path", { d: `M${from} Q${via} ${back(0.8 * size, 0)}`,
      fill: "none", stroke: colour, "stroke-width": width }),
    svg("polygon", { points: [to, back(size, 0.5), back(size, -0.5)].join(" ") }));
}

// A knob on a picture, with a value from `low` to `high` in whole steps. `read` turns the pointer's
// place into a value, and `changed` is given each new one. Its owner must then `place` it.
function handle(frame, { label, colour, low, high, step, read, changed }) {
  const knob = el("div", { class: "handle", role: "slider", tabindex: 0, "aria-label": label,
    "aria-valuemin": low, "aria-valuemax": high }, el("i", { style: `background: ${colour}` }));
  const move = (value) =>
    changed(Number(clamp(Math.round(value / step) * step, low, high).toFixed(6)));
  let grip; // from the pointer to the knob's centre, so that the knob does not jump when taken
  knob.onpointerdown = (event) => {
    const { left, top, width, height } = knob.getBoundingClientRect();
    grip = [left + width / 2 - event.clientX, top + height / 2 - event.clientY];
    knob.setPointerCapture(event.pointerId);
  };
  knob.onpointermove = (event) => {
    if (!knob.hasPointerCapture(event.pointerId)) return;
    const { left, top } = frame.getBoundingClientRect();
    move(read(event.clientX + grip[0] - left, event.clientY + grip[1] - top));
  };
  knob.onkeydown = (event) => {
    const steps = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1,
      PageUp: 10, PageDown: -10, Home: -Infinity, End: Infinity }[event.key];
    if (!steps) return;
    event.preventDefault();
    move(Number(knob.getAttribute("aria-valuenow")) + steps * step);
  };
  knob.place = (point, value) =>
    set(knob, { style: frame.position(point), "aria-valuenow": Number(value.toFixed(2)) });
  return frame.appendChild(knob);
}
