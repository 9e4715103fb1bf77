// Puts the page together and, on the dashboard, keeps it up to date.

const REFRESH_MILLISECONDS = 2000;
const MOST_ATTEMPTS_LISTED = 12;
const PARTS = [drawFigures, drawTimeline, drawChosen, drawLeads, drawCurves, drawParallel, drawImportance, drawUses, drawTable];
const view = { chosen: null, filters: new Map(), table: { sortedBy: 0, direction: 1, page: 0 } };

function drawHeader({ phase, notes, sweep }) {
  byId("phase").replaceChildren(pill(phase));
  const failure = phase === "Failed" && sweep?.ending;
  const said = [...notes, failure || (sweep?.lastFailure && `The last failure. ${sweep.lastFailure}`)].filter(Boolean);
  if (!sweep) said.unshift("This sweep has not started.");
  byId("notes").replaceChildren(...said.map((text) => make("p", { className: `note ${phase}` }, text)));
  byId("sweep").hidden = !sweep;
  if (!sweep) return;
  const started = new Date(sweep.startedAt * 1000).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  const method = Object.entries(sweep.method).map((pair) => pair.join(" "));
  byId("about").textContent = [`Started ${started}`, ...method, !failure && sweep.ending].filter(Boolean).join(" · ");
  for (const each of document.querySelectorAll("[data-unit]")) each.textContent = sweep.unit;
}

function drawFigures({ sweep }) {
  const { best, counts, uses } = sweep;
  const spent = uses.training + uses.starting + uses.restarting + uses.idle;
  const states = ["running", "pending", "paused", "completed", "stopped", "failed"].filter((state) => counts[state]);
  const figures = [
    [`${sweep.maximize ? "Highest" : "Lowest"} ${sweep.metric}`, figure(best?.score ?? null), best ? `trial ${best.trial}, at step ${best.step}` : sweep.halted ? "none: the sweep was halted" : "no score"],
    ["Trials", figure(counts.total), states.map((state) => `${figure(counts[state])} ${state}`).join(", ")],
    ["Time", duration(sweep.seconds), sweep.secondsLeft === null ? `on ${count(sweep.pool.at(-1)[1], sweep.unit)}` : `${duration(sweep.secondsLeft)} left`],
    [`${sweep.unit}-hours`, figure(spent / 3600, 3), spent ? `${Math.round((uses.training / spent) * 100)}% of them training` : ""],
    ["Resizes", figure(counts.resizes), count(counts.interruptions, "interruption")],
  ];
  byId("figures").replaceChildren(...figures.map(([title, value, detail]) => make("div", {},
    make("dt", { className: "quiet" }, title),
    make("dd", {}, make("strong", {}, value), make("span", { className: "quiet" }, detail)),
  )));
}

function drawChosen({ sweep, bands, chosen }) {
  const id = chosen ?? sweep.best?.trial;
  byId("chosen").hidden = id === undefined;
  if (id === undefined) return;
  const trial = sweep.trials[id];
  const isBest = id === sweep.best?.trial;
  const params = isBest ? sweep.best.params : sweep.columns.map((column) => [column.name, parameterText(column, id)]);
  const own = bands.filter((band) => band.trial === id);
  const attempts = own.slice(-MOST_ATTEMPTS_LISTED).map((band) => `At ${duration(band.start)}: ${describeBand(sweep, band)}.`);
  if (own.length > attempts.length) attempts.unshift(`${count(own.length - attempts.length, "earlier attempt")}.`);
  const told = [...attempts, trial.message, isBest && sweep.best.checkpoint && `Checkpoint: ${sweep.best.checkpoint}`];
  byId("chosen").replaceChildren(
    make("h2", {}, swatch(`var(--${shade(view, id)})`), `Trial ${id}${isBest ? ", the best" : ""} `, pill(trial.state)),
    make("p", { className: "chips" }, ...params.map(([name, text]) => make("span", {}, `${name} `, make("strong", {}, text)))),
    make("p", { className: "quiet prose" }, told.filter(Boolean).join("\n")),
  );
}

function choose(id) {
  view.chosen = id === view.chosen ? null : id;
  redraw();
}

function redraw() {
  palette.clear();
  if (view.sweep) for (const draw of PARTS) draw(view, choose);
}

function show(content) {
  const { sweep } = content;
  Object.assign(view, { sweep, version: content.version });
  drawHeader(content);
  if (sweep) {
    const bands = readBands(sweep);
    const held = sweep.trials.map(() => 0);
    for (const band of bands) held[band.trial] += band.size * (band.end - band.start);
    Object.assign(view, { bands, held, places: new Map(sweep.ranking.map((id, place) => [id, place])) });
    if (view.chosen >= sweep.trials.length) view.chosen = null;
  }
  redraw();
}

async function refresh() {
  const began = performance.now();
  let problem = "";
  try {
    const url = `${location.pathname.replace("/sweeps/", "/content/")}?version=${view.version}`;
    const reply = await fetch(url);
    if (!reply.ok) throw new Error(await reply.text());
    const content = await reply.json();
    if (content) show(content);
  } catch (error) {
    problem = `This page is out of date. ${error instanceof TypeError ? "The dashboard does not answer." : error.message}`;
  }
  Object.assign(byId("offline"), { textContent: problem, hidden: !problem });
  // A large sweep is asked for less often, so that watching it never takes a whole core.
  setTimeout(refresh, Math.max(REFRESH_MILLISECONDS, 3 * (performance.now() - began)));
}

listenToTable(view, choose);
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
show(JSON.parse(byId("content").textContent));
document.body.dataset.drawn = "";
if ("live" in document.body.dataset) setTimeout(refresh, REFRESH_MILLISECONDS);
