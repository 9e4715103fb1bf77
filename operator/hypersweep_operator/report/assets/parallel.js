// Parallel coordinates, as SVG.

const MOST_LINES = 1000;
const PLOT = { top: 34, height: 260, side: 70 };

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Heights run from 0 to 1. A trial that lacks the parameter is at the foot.
function parallelAxis(column, ids) {
  const places = ids.map((id) => column.values[id]).map((value) => (column.log && value !== null ? Math.log10(value) : value));
  const present = places.filter((place) => place !== null);
  const [low, high] = [Math.min(...present), Math.max(...present)];
  const foot = present.length < places.length ? 0.12 : 0;
  const height = (place) => (place === null ? 0 : foot + (1 - foot) * (high > low ? (place - low) / (high - low) : 0.5));
  let ticks = [];
  if (column.choices) {
    const used = [...new Set(present)].sort((a, b) => a - b);
    const stride = Math.ceil(used.length / MOST_TICKS);
    ticks = used.filter((_, index) => index % stride === 0).map((place) => [place, clipped(column.choices[place], 24)]);
  } else if (present.length) {
    const even = [0, 0.25, 0.5, 0.75, 1].map((share) => low + share * (high - low));
    const whole = !column.log && present.every(Number.isInteger);
    ticks = [...new Set(whole ? even.map(Math.round) : even)].map((place) => [place, figure(column.log ? 10 ** place : place, 3)]);
  }
  if (foot) ticks.push([null, "(absent)"]);
  return { name: column.name, heights: places.map(height), ticks: ticks.map(([place, text]) => [height(place), text]) };
}

function drawParallel(view) {
  const { sweep, filters } = view;
  if (!sweep.ranking.length) return nothing("parallel", NO_SCORE);
  if (view.filtering) return undefined;
  const ids = [...new Set([...sample(sweep.ranking, MOST_LINES), ...(view.places.has(view.chosen) ? [view.chosen] : [])])];
  const shares = new Map(Object.entries(sweep.importance?.shares ?? {}));
  const important = new Set(sweep.columns.toSorted((a, b) => (shares.get(b.name) ?? 0) - (shares.get(a.name) ?? 0)).slice(0, MOST_AXES));
  const score = { name: sweep.metric, values: sweep.trials.map((trial) => trial.score) };
  const axes = [...sweep.columns.filter((column) => important.has(column)), score].map((column) => parallelAxis(column, ids));
  const gap = (byId("parallel").clientWidth - 2 * PLOT.side) / Math.max(1, axes.length - 1);
  const x = (index) => Math.round(PLOT.side + index * gap);
  const y = (height) => Math.round(PLOT.top + (1 - height) * PLOT.height);
  const [lines, ranges] = [svg("g", {}), svg("g", {})];

  function drawLines() {
    const limits = axes.map((axis) => filters.get(axis.name));
    const paths = new Map();
    let passed = 0;
    for (let row = ids.length - 1; row >= 0; row--) {
      const id = ids[row];
      const passes = axes.every(({ heights }, index) => !limits[index] || (limits[index][0] <= heights[row] && heights[row] <= limits[index][1]));
      const place = view.places.get(id);
      const strength = (ids.length > 100 ? [0.55, 0.25, 0.14, 0.08] : [0.6, 0.45, 0.3, 0.2])[Math.floor(4 * Math.sqrt(place / sweep.ranking.length))];
      const followed = place < COLOURED || id === view.chosen;
      const style = !passes ? "stroke: var(--line); opacity: .5"
        : followed ? `stroke: var(--${shade(view, id)}); stroke-width: ${id === (view.chosen ?? ids[0]) ? 3 : 1.8}`
        : `stroke: var(--quiet); opacity: ${strength}`;
      passed += passes;
      paths.set(style, `${paths.get(style) ?? ""}M${axes.map(({ heights }, index) => `${x(index)} ${y(heights[row])}`).join("L")}`);
    }
    lines.replaceChildren(...[...paths].map(([style, d]) => svg("path", { style, d })));
    ranges.replaceChildren(...limits.flatMap((limit, index) => (limit
      ? [svg("rect", { class: "filter", x: x(index) - 6, width: 12, y: y(limit[1]), height: y(limit[0]) - y(limit[1]) })]
      : [])));
    byId("parallel-note").textContent = `${figure(passed)} of ${count(sweep.ranking.length, "trial")} with a score are drawn.`;
  }

  function drawAxis(axis, index) {
    const grip = svg("rect", { class: "grip", x: x(index) - 16, width: 32, y: PLOT.top - 10, height: PLOT.height + 20 });
    const heightOf = (event) => 1 - (event.clientY - grip.getBoundingClientRect().top - 10) / PLOT.height;
    grip.onpointerdown = (down) => {
      const from = heightOf(down);
      view.filtering = true;
      filters.delete(axis.name);
      drawLines();
      grip.setPointerCapture(down.pointerId);
      grip.onpointermove = (move) => {
        if (Math.abs(move.clientY - down.clientY) < 3) return;
        filters.set(axis.name, [from, heightOf(move)].sort((a, b) => a - b));
        drawLines();
      };
    };
    grip.onlostpointercapture = () => (view.filtering = grip.onpointermove = null);
    const last = index === axes.length - 1;
    return svg("g", {},
      svg("path", { d: `M${x(index)} ${y(0)}V${y(1)}`, style: "stroke: var(--quiet)" }),
      svg("text", { class: "title", x: x(index), y: 18 }, clipped(axis.name, Math.max(8, Math.min(20, gap / 8)))),
      ...axis.ticks.map(([height, text]) => {
        const left = !last && (index > 0 || text.length < 10);
        return svg("text", { class: "tick", x: x(index) + (left ? -6 : 6), y: y(height), "text-anchor": left ? "end" : "start" }, text);
      }),
      grip,
    );
  }

  drawLines();
  return byId("parallel").replaceChildren(svg("svg", { height: y(0) + 14 }, lines, ranges, ...axes.map(drawAxis)));
}
