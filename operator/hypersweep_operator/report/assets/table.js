// The table of trials. Only one page of it is ever in the document.

const PAGE_ROWS = 25;

function parameterText(column, id) {
  const value = column.values[id];
  return column.choices && value !== null ? column.choices[value] : figure(value, 4);
}

function tableColumns({ sweep, places, held }) {
  const field = (title, key, text = (id) => key(id) ?? "–") => ({ title, key, text });
  const number = (title, key, digits) => field(title, key, (id) => figure(key(id), digits));
  return [
    number("Place", (id) => (places.has(id) ? places.get(id) + 1 : null)),
    field("Trial", (id) => id, String),
    field("State", (id) => sweep.trials[id].state),
    number(sweep.metric, (id) => sweep.trials[id].score, 6),
    number("Step", (id) => sweep.trials[id].step),
    field(`${sweep.unit} time`, (id) => held[id], (id) => duration(held[id])),
    field("Reason", (id) => sweep.trials[id].reason),
    ...sweep.columns.map((column) => field(column.name, (id) => column.values[id], (id) => parameterText(column, id))),
  ];
}

function drawTable(view, choose) {
  const { table } = view;
  const columns = tableColumns(view);
  const { key } = columns[table.sortedBy];
  const wanted = byId("filter").value.trim().toLowerCase();
  const ids = [...view.sweep.trials.keys()]
    .filter((id) => !wanted || columns.some((column) => column.text(id).toLowerCase().includes(wanted)))
    .sort((a, b) => (key(a) === null) - (key(b) === null) || table.direction * ((key(a) > key(b)) - (key(a) < key(b))));
  const lastPage = Math.max(0, Math.ceil(ids.length / PAGE_ROWS) - 1);
  table.page = Math.min(table.page, lastPage);
  const first = table.page * PAGE_ROWS;
  const shown = ids.slice(first, first + PAGE_ROWS);

  const heading = ({ title }, index) => {
    const sorted = index === table.sortedBy;
    const onclick = () => {
      Object.assign(table, { sortedBy: index, direction: sorted ? -table.direction : 1, page: 0 });
      drawTable(view, choose);
      byId("trials").querySelectorAll("th button")[index].focus();
    };
    const order = sorted ? { ariaSort: table.direction > 0 ? "ascending" : "descending" } : {};
    return make("th", order, make("button", { onclick }, title));
  };
  const row = (id) => {
    const cells = columns.map((column) => make("td", {}, column.text(id)));
    cells[1].prepend(swatch(`var(--${shade(view, id)})`));
    cells[2].replaceChildren(pill(view.sweep.trials[id].state));
    const onclick = () => {
      choose(id);
      byId("timeline").scrollIntoView({ block: "center" });
    };
    return make("tr", { className: id === view.chosen ? "chosen" : "", onclick }, ...cells);
  };
  byId("trials").replaceChildren(make("thead", {}, make("tr", {}, ...columns.map(heading))), make("tbody", {}, ...shown.map(row)));
  byId("rows-shown").textContent = ids.length ? `${first + 1} to ${first + shown.length} of ${figure(ids.length)}` : "none";
  byId("previous").disabled = table.page === 0;
  byId("next").disabled = table.page === lastPage;
}

function listenToTable(view, choose) {
  const turn = (page) => {
    view.table.page = page;
    drawTable(view, choose);
  };
  byId("filter").oninput = () => turn(0);
  byId("previous").onclick = () => turn(view.table.page - 1);
  byId("next").onclick = () => turn(view.table.page + 1);
}
