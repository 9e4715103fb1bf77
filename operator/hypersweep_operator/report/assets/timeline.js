// The timeline: which trial held which part of the pool, and when.

const DOT = new Path2D("M-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0");
const MARKS = {
  grew: { outline: new Path2D("M0-6L6 5H-6Z"), glyph: "▲" },
  shrank: { outline: new Path2D("M0 6L6-5H-6Z"), glyph: "▼" },
  paused: { outline: new Path2D("M-3-3H3V3H-3Z"), glyph: "■" },
  resumed: { outline: DOT, glyph: "●" },
  "crashed or was interrupted": { outline: new Path2D("M0-5L5 0L0 5L-5 0Z"), glyph: "◆" },
};
const MISHAPS = new Set(["Interrupted", "Crashed", "OutOfMemory", "NoMetric"]);
const FEW_BANDS = 120;

function readBands(sweep) {
  const latest = new Map();
  return sweep.bands.map(([trial, fold, start, training, end, size, fromStep, toStep, reason, lanes]) => {
    const key = `${trial}/${fold}`;
    const middle = (lanes[0][0] + lanes[0][1]) / 2;
    const band = { trial, start, training, end, size, fromStep, toStep, reason, lanes, middle, before: latest.get(key) };
    latest.set(key, band);
    return band;
  });
}

function marksOf(band) {
  const marks = [];
  if (band.before) {
    const change = band.size - band.before.size;
    marks.push([change > 0 ? "grew" : change < 0 ? "shrank" : "resumed", band.start]);
  }
  if (band.reason === "Paused" || band.reason === "Suspended") marks.push(["paused", band.end]);
  if (MISHAPS.has(band.reason)) marks.push(["crashed or was interrupted", band.end]);
  return marks;
}

function describeBand(sweep, band) {
  const ending = band.reason ? `then ${words(band.reason)}` : "still running";
  return `steps ${band.fromStep} to ${band.toStep} on ${count(band.size, sweep.unit)}, ${duration(band.end - band.start)}, ${ending}`;
}

function paintBand(pen, x, y, band, colour) {
  const [start, training, end] = [band.start, band.training, band.end].map(x);
  const trim = end - start > 5 ? 1 : 0;
  for (const [low, high] of band.lanes) {
    const gap = Math.min(1, (y(low) - y(high)) / 10);
    const [top, height] = [y(high) + gap, y(low) - y(high) - 2 * gap];
    pen.box(start, top, Math.max(0.5, end - start - trim), height, colour, 0.3);
    pen.box(training, top, Math.max(0, end - training - trim), height, colour);
    const label = String(band.trial);
    const [from, pale] = training < end ? [training, colour.startsWith("other")] : [start, true];
    if (end - from > 8 * label.length + 12 && height > 13) {
      pen.text(label, (from + end) / 2, top + height / 2, { colour: pale ? "ink" : "card", weight: 700 });
    }
  }
}

function drawTimeline(view, choose) {
  const { sweep, bands } = view;
  byId("legend").replaceChildren();
  if (!bands.length) return nothing("timeline", "No trial has started.");
  const { per, axis } = timeScale(sweep);
  const top = bands.reduce((most, band) => Math.max(most, ...band.lanes.map((lane) => lane[1])), Math.max(...sweep.pool.map((each) => each[1])));

  function paint(pen, across, y) {
    const x = (seconds) => across(seconds / per);
    const visible = bands.filter((band) => band.end >= across.range[0] * per && band.start <= across.range[1] * per);
    for (const band of visible) paintBand(pen, x, y, band, shade(view, band.trial));
    const pool = sweep.pool.flatMap(([at, total], index) => [at, sweep.pool[index + 1]?.[0] ?? sweep.seconds].map((each) => [x(each), y(total)]));
    pen.line(pool, "other-0");
    const followed = (band) => view.places.get(band.trial) < COLOURED || band.trial === view.chosen;
    for (const { before, start, middle, trial } of bands.filter((band) => band.before && band.trial === (view.chosen ?? sweep.best?.trial))) {
      pen.line([[x(before.end), y(before.middle)], [x(start), y(middle)]], shade(view, trial), 1.5, [3, 3]);
    }
    for (const band of visible.length > FEW_BANDS ? visible.filter(followed) : visible) {
      for (const [mark, at] of marksOf(band)) pen.shape(x(at), y(band.middle), MARKS[mark].outline, "ink");
    }
  }

  function find(left, down, x, y) {
    const [at, lane] = [x.back(left) * per, y.back(down)];
    const band = bands.find((each) => each.start <= at && at < each.end && each.lanes.some(([low, high]) => low <= lane && lane < high));
    return band && { trial: band.trial, text: `Trial ${band.trial}, ${sweep.metric} ${figure(sweep.trials[band.trial].score)}\n${describeBand(sweep, band)}` };
  }

  const used = new Set(bands.flatMap((band) => marksOf(band).map(([mark]) => mark)));
  const colours = sweep.ranking.slice(0, COLOURED).map((id, place) => [`lead-${place}`, `trial ${id}${id === sweep.best?.trial ? " (best)" : ""}`]);
  if (bands.some((band) => shade(view, band.trial).startsWith("other"))) colours.push(["other-0", "others"]);
  if (sweep.counts.failed) colours.push(["bad", "failed"]);
  byId("legend").append(
    ...colours.map(([colour, text]) => make("span", {}, swatch(`var(--${colour})`), text)),
    ...Object.keys(MARKS).filter((mark) => used.has(mark)).map((mark) => make("span", {}, `${MARKS[mark].glyph} ${mark}`)),
  );
  const y = { title: `${sweep.unit}s`, range: [0, top], whole: true, fixed: top <= 16 };
  return plot("timeline", { height: Math.min(400, 150 + 34 * top), x: axis, y, paint, find }, choose);
}
