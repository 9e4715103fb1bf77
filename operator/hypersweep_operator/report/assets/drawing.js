// The drawing functions that all parts of the page share. None writes HTML, so users' text is never run as markup.

const COLOURED = 6;
const WHOLE = new Intl.NumberFormat("en", { signDisplay: "negative" });
const byId = (id) => document.getElementById(id);
const palette = new Map();

function theme(name) {
  if (!palette.has(name)) palette.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return palette.get(name);
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const clipped = (text, longest) => (text.length > longest ? `${text.slice(0, longest - 1)}…` : text);
const count = (number, noun) => `${figure(number, 3)} ${noun}${number === 1 ? "" : "s"}`;
const words = (reason) => reason.replace(/(?<=[a-z])[A-Z]/g, " $&").toLowerCase();
const swatch = (colour) => make("span", { className: "swatch", style: `background: ${colour}` });
const pill = (state) => make("span", { className: `state ${state}` }, state);

function figure(number, digits = 5) {
  if (number === null) return "–";
  if (Number.isInteger(number) && Math.abs(number) < 1e9) return WHOLE.format(number);
  const short = Number(number.toPrecision(digits));
  return Math.abs(short) < 1e-3 || Math.abs(short) >= 1e9 ? short.toExponential() : String(short);
}

function duration(seconds) {
  const whole = Math.round(Math.max(0, seconds));
  if (whole < 60) return `${figure(Math.max(0, Math.round(seconds * 10) / 10))} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

function timeScale(sweep) {
  const [per, name] = sweep.seconds > 3 * 3600 ? [3600, "hours"] : sweep.seconds > 300 ? [60, "minutes"] : [1, "seconds"];
  return { per, axis: { title: name, range: [0, Math.max(sweep.seconds, 1) / per] } };
}

// The name of a colour in style.css. The leaders and the chosen trial stand out, and the rest recede.
function shade(view, id) {
  const place = view.places.get(id);
  if (place < COLOURED) return `lead-${place}`;
  if (id === view.chosen) return "ink";
  return view.sweep.trials[id].state === "Failed" ? "bad" : `other-${id % 3}`;
}

const nothing = (id, text) => byId(id).replaceChildren(make("p", { className: "empty" }, text));

function bars(rows) {
  const cells = rows.flatMap(({ label, share, text, colour }) => [
    make("span", {}, label),
    make("div", { className: "track" }, make("div", { style: `width: ${share * 100}%; background: var(--${colour})` })),
    make("span", {}, text),
  ]);
  return make("div", { className: "bars" }, ...cells);
}
