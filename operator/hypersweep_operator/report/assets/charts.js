// The charts below the timeline.

const MOST_CURVES = 1000;
const MOST_AXES = 10;
const MOST_TICKS = 12;
const NO_SCORE = "No trial has a finite score.";

// The first hundred, and an even sample of the rest.
function sample(ids, most) {
  const stride = Math.ceil((ids.length - 100) / (most - 100));
  return ids.filter((_, index) => index < 100 || index % stride === 0);
}

function drawLeads(view, choose) {
  const { sweep } = view;
  if (!sweep.leads.length) return nothing("leads", sweep.halted ? "The sweep was halted, so it has no best score." : NO_SCORE);
  const { per, axis } = timeScale(sweep);
  const leads = sweep.leads.map(([at, score, trial]) => [at / per, score, trial]);
  const paint = (pen, x, y) => {
    const stairs = leads.flatMap(([at, score], index) => [at, leads[index + 1]?.[0] ?? axis.range[1]].map((each) => [x(each), y(score)]));
    pen.line(stairs, "quiet", 1.5);
    for (const [at, score, trial] of leads) pen.shape(x(at), y(score), DOT, shade(view, trial), 1.2);
  };
  const find = (...pointer) => {
    const [at, score, trial] = nearest(leads, ...pointer) ?? [];
    return trial !== undefined && { trial, text: `Trial ${trial}: ${figure(score, 6)} after ${duration(at * per)}` };
  };
  const y = { title: sweep.metric, range: padded(leads.map((lead) => lead[1])) };
  return plot("leads", { height: 290, x: axis, y, paint, find }, choose);
}

function drawCurves(view, choose) {
  const { sweep } = view;
  const drawn = [...new Set([view.chosen ?? sweep.best?.trial ?? sweep.ranking[0], ...sample(sweep.ranking, MOST_CURVES)])];
  byId("curves-note").textContent = "";
  if (!sweep.ranking.length) return nothing("curves", NO_SCORE);
  const curves = drawn.map((id) => sweep.trials[id].steps.map((step, index) => [step, sweep.trials[id].values[index], id]));
  const points = curves.flat();
  const [first, last] = points.reduce(([low, high], [step]) => [Math.min(low, step), Math.max(high, step)], [Infinity, 0]);
  const rungs = sweep.rungs.filter((step) => step <= last);
  const log = rungs.length > 1 && rungs.length <= MOST_TICKS && first > 0;
  const paint = (pen, x, y) => {
    for (const step of rungs) pen.line([[x(step), 0], [x(step), y(y.range[0])]], "other-0", 1, [5, 4]);
    for (const [index, curve] of [...curves.entries()].reverse()) {
      const colour = shade(view, drawn[index]);
      const pixels = curve.map(([step, value]) => (value === null ? null : [x(step), y(value)]));
      const followed = !index || colour.startsWith("lead");
      pen.line(pixels, followed ? colour : "faint", index ? (followed ? 1.6 : 1) : 2.6);
      const end = pixels.findLast(Boolean);
      if (end) pen.box(end[0] - 2, end[1] - 2, 4, 4, colour);
    }
  };
  const find = (...pointer) => {
    const [step, value, trial] = nearest(points, ...pointer) ?? [];
    return trial !== undefined && { trial, text: `Trial ${trial}: ${figure(value, 6)} at step ${step}` };
  };
  const partly = drawn.length < sweep.ranking.length ? ` Of ${figure(sweep.ranking.length)} trials, the best 100 and an even sample are drawn.` : "";
  byId("curves-note").textContent = `${rungs.length ? "Dashed lines are rungs." : ""}${partly}`;
  const x = { title: "step", whole: true, log, ticks: log ? rungs : undefined, range: log ? [first / 1.05, last * 1.05] : padded([first, last]) };
  const y = { title: sweep.metric, range: padded(points.map((point) => point[1])) };
  return plot("curves", { height: 272, x, y, paint, find }, choose);
}

function drawImportance({ sweep }) {
  if (!sweep.importance) {
    return nothing("importance", `It takes ${sweep.fewestForImportance} trials whose parameters and scores differ.`);
  }
  const rows = Object.entries(sweep.importance.shares).sort((a, b) => b[1] - a[1]).slice(0, MOST_AXES);
  const explained = Math.round(sweep.importance.explained * 100);
  const trust = explained < 25 ? ", so these shares say little" : "";
  byId("importance").replaceChildren(
    bars(rows.map(([label, share]) => ({ label, share, text: `${Math.round(share * 100)}%`, colour: "lead-0" }))),
    make("p", { className: "quiet" }, `How much worse a random forest predicts a trial's rank when the parameter is shuffled. It explains ${explained}% of the ranks' variance${trust}.`),
  );
}

function drawUses({ sweep }) {
  const total = Object.values(sweep.uses).reduce((sum, each) => sum + each);
  if (!total) return nothing("uses", "Nothing has been spent.");
  const kinds = [
    ["training", "Training", "lead-0"],
    ["starting", "Starting", "lead-4"],
    ["restarting", "Restarting", "lead-1"],
    ["idle", "Held, but idle", "bad"],
    ["unused", "Left in the pool", "other-0"],
  ];
  const rows = kinds.map(([key, label, colour]) => {
    const share = sweep.uses[key] / total;
    return { label, colour, share, text: `${(sweep.uses[key] / 3600).toFixed(total < 3600 ? 4 : 2)} h · ${(share * 100).toFixed(1)}%` };
  });
  byId("uses").replaceChildren(
    bars(rows),
    make("p", { className: "quiet" }, "Restarting follows a pause, a resize or a loss. An attempt counts as starting until it has reported a step."),
  );
}
