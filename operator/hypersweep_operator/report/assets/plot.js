// A canvas with two axes, a tooltip and drag-to-zoom. Plotly needs over ten times as long to open 10,000 trials.

const MARGIN = { left: 66, right: 14, top: 12, bottom: 40 };
const zooms = new Map();

function roundTicks([low, high], { most, whole }) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(whole ? 1 : 0, power * [1, 2, 5, 10].find((each) => each * power >= rough));
  const first = Math.ceil(low / step);
  const length = Math.min(most + 1, Math.floor(high / step) - first + 1);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

function padded(values) {
  const [low, high] = values.reduce(([a, b], value) => (value === null ? [a, b] : [Math.min(a, value), Math.max(b, value)]), [Infinity, -Infinity]);
  const pad = (high - low || Math.abs(high) || 1) * 0.05;
  return [low - pad, high + pad];
}

// A scale that maps a value to a pixel. Its `.back` maps a pixel to a value.
function scaleOf(range, log, from, to) {
  const [bend, unbend] = log ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = range.map(bend);
  const scale = (value) => from + ((bend(value) - low) / (high - low)) * (to - from);
  return Object.assign(scale, { range, back: (pixel) => unbend(low + ((pixel - from) / (to - from)) * (high - low)) });
}

function penOf(context) {
  const font = getComputedStyle(document.body).fontFamily;
  const use = (colour, alpha = 1) => Object.assign(context, { fillStyle: theme(colour), strokeStyle: theme(colour), globalAlpha: alpha });
  return {
    box: (x, y, width, height, colour, alpha) => use(colour, alpha).fillRect(x, y, width, height),
    // A null point is a gap.
    line(points, colour, width = 1, dash = []) {
      Object.assign(use(colour), { lineWidth: width, lineJoin: "round" }).beginPath();
      context.setLineDash(dash);
      points.forEach((point, index) => point && context[points[index - 1] ? "lineTo" : "moveTo"](...point));
      context.stroke();
    },
    shape(x, y, outline, colour, scale = 1) {
      context.save();
      context.translate(x, y);
      context.scale(scale, scale);
      Object.assign(use("card"), { lineWidth: 2 }).setLineDash([]);
      context.stroke(outline);
      use(colour).fill(outline);
      context.restore();
    },
    text(text, x, y, { align = "center", colour = "quiet", weight = 400, turn = 0 } = {}) {
      context.save();
      Object.assign(use(colour), { font: `${weight} 11.5px ${font}`, textAlign: align, textBaseline: "middle" }).translate(x, y);
      context.rotate(turn);
      context.fillText(text, 0, 0);
      context.restore();
    },
  };
}

// `chart` has a `height`; axes `x` and `y`, each with a `title`, a `range` and perhaps `ticks`, `log`, `whole` or
// `fixed`; `paint(pen, x, y)`; and `find(left, top, x, y)`, which gives the trial at a pixel and what to say of it.
function plot(id, chart, choose) {
  const holder = byId(id);
  if (!holder.querySelector("canvas")) holder.replaceChildren(make("canvas", { role: "img" }), make("div", { className: "selection", hidden: true }));
  const canvas = holder.firstChild;
  const [width, height] = [holder.clientWidth, chart.height];
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = scaleOf(zooms.get(id)?.x ?? chart.x.range, chart.x.log, left, right);
  const y = scaleOf(zooms.get(id)?.y ?? chart.y.range, false, bottom, top);
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio, ariaLabel: `${chart.y.title} against ${chart.x.title}` });
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const pen = penOf(context);
  for (const tick of chart.x.ticks?.filter((each) => x(each) >= left && x(each) <= right) ?? roundTicks(x.range, { most: Math.floor(width / 80), ...chart.x })) {
    pen.line([[x(tick), top], [x(tick), bottom + 4]], "line");
    pen.text(figure(tick, 7), x(tick), bottom + 13);
  }
  for (const tick of roundTicks(y.range, { most: Math.floor(height / 36), ...chart.y })) {
    pen.line([[left - 4, y(tick)], [right, y(tick)]], "line");
    pen.text(figure(tick, 7), left - 8, y(tick), { align: "right" });
  }
  pen.text(chart.x.title, (left + right) / 2, height - 8);
  pen.text(clipped(chart.y.title, 32), 8, (top + bottom) / 2, { turn: -Math.PI / 2 });
  context.beginPath();
  context.rect(left, top - 2, right - left + 6, bottom - top + 2);
  context.clip();
  chart.paint(pen, x, y);
  listenToPlot(id, chart, choose, x, y);
}

function listenToPlot(id, chart, choose, x, y) {
  const [canvas, selection] = byId(id).children;
  const tip = byId("tip");
  const find = (event) => chart.find(event.offsetX, event.offsetY, x, y);
  const dragged = ({ offsetX, offsetY }) => {
    const from = canvas.pressed;
    if (!from || Math.abs(offsetX - from[0]) < 6) return null;
    const flat = chart.y.fixed || Math.abs(offsetY - from[1]) < 6;
    const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];
    return { across: ordered(from[0], offsetX), down: flat ? ordered(...y.range.map(y)) : ordered(from[1], offsetY) };
  };
  canvas.onpointerdown = (event) => {
    canvas.pressed = [event.offsetX, event.offsetY];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const area = dragged(event);
    const found = !area && find(event);
    [selection.hidden, tip.hidden] = [!area, !found];
    if (area) {
      const { across, down } = area;
      selection.style = `left: ${across[0]}px; top: ${down[0]}px; width: ${across[1] - across[0]}px; height: ${down[1] - down[0]}px`;
    } else if (found) {
      tip.textContent = found.text;
      tip.style = `left: ${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px; top: ${event.clientY + 16}px`;
    }
  };
  canvas.onpointerup = (event) => {
    const [area, found] = [dragged(event), find(event)];
    canvas.onpointercancel();
    if (area) {
      zooms.set(id, { x: area.across.map(x.back), y: chart.y.fixed ? undefined : area.down.map(y.back).reverse() });
      plot(id, chart, choose);
    } else if (found) choose(found.trial);
  };
  canvas.onpointercancel = () => ([canvas.pressed, selection.hidden] = [null, true]);
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.ondblclick = () => zooms.delete(id) && plot(id, chart, choose);
}

// Of points [x, y, trial], the one nearest to a pixel, if any is close.
function nearest(points, left, top, x, y) {
  let [found, least] = [undefined, 14];
  for (const point of points) {
    const distance = Math.hypot(x(point[0]) - left, y(point[1]) - top);
    if (point[1] !== null && distance < least) [found, least] = [point, distance];
  }
  return found;
}
