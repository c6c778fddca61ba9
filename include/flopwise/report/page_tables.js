/* The tables of the HTML report. This file is also a C++ string literal: page.hpp tells how. *\
/ R"js( */
/* global add, asShare, boundOf, byId, data, figure, foldedName, groupBy, layers, measures, ops, paint, percentOf,
   root, sumOf, view */
/* exported filterLayers, sortTables */

const collator = new Intl.Collator("en", {numeric: true});

// A column has a title and fills a row's cell. It sorts by `key`: the largest first if it is `numeric`.
function textColumn(title, text, fill = (cell, row) => cell.append(text(row))) {
  return {title, key: text, fill};
}

const opColumn = textColumn("Op", (row) => row.op, (cell, row) => {
  const swatch = add(cell, "span", {className: "swatch"});
  if (row.gaps[view.measure] === row.size) swatch.classList.add("uncounted");
  else paint(swatch, row.op);
  cell.append(row.op);
  cell.className = "op";
});

const shareColumn = {
  title: "Share",
  numeric: true,
  key: (row) => row.values[view.measure],
  fill(cell, row) {
    cell.append(asShare(row));
    cell.classList.add("share");
    cell.style.setProperty("--share", `${percentOf(row)}%`);
  },
};

const measureColumns = measures.map(({title, per}, i) => ({
  title,
  numeric: true,
  key: (row) => row.values[i],
  fill(cell, row) {
    cell.append(!per && row.bound === "fused" ? "fused" : figure(row, i));
    if (per) cell.title = figure(row, i, true);
  },
}));

// `rows()` gives all rows in the order of the run. One that is `open` is followed by its `members`.
function makeTable(id, columns, rows, firstPage) {
  const table = {column: shareColumn, direction: -1, shown: firstPage, firstPage};
  const more = byId(`more-${id}`);
  const body = byId(id).tBodies[0];
  const headings = add(byId(id).tHead, "tr");
  const heads = columns.map((column) => add(headings, "th", {scope: "col", className: column.numeric ? "number" : ""}));
  const drawRow = (row, className = "") => {
    const line = add(body, "tr", {className});
    for (const {fill, numeric} of columns) fill(add(line, "td", {className: numeric ? "number" : ""}), row);
  };
  table.draw = () => {
    const {key} = table.column;
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a < b ? -1 : Number(a > b));
    const sorted = rows().map((row) => [key(row), row]).sort((a, b) => table.direction * compare(a[0], b[0]));
    let hidden = Math.max(0, sorted.length - table.shown);
    body.replaceChildren();
    for (const [, row] of sorted.slice(0, table.shown)) {
      drawRow(row);
      if (!row.open) continue;
      const members = row.members.slice(0, 10 * table.shown);
      for (const member of members) drawRow(member, "member");
      hidden += row.members.length - members.length;
    }
    const order = table.direction > 0 ? "ascending" : "descending";
    heads.forEach((head, i) => {
      head.setAttribute("aria-sort", columns[i] === table.column ? order : "none");
      if (columns[i] === shareColumn) head.firstChild.textContent = `Share of ${measures[view.measure].noun}`;
    });
    Object.assign(more, {hidden: hidden === 0, textContent: `Show more (${hidden.toLocaleString("en")} left)`});
  };
  table.sortBy = (column, direction = column.numeric ? -1 : 1) => Object.assign(table, {column, direction}).draw();
  columns.forEach((column, i) => {
    add(heads[i], "button", {textContent: column.title}).onclick = () =>
      table.sortBy(column, table.column === column ? -table.direction : undefined);
  });
  more.onclick = () => {
    table.shown *= 4;
    table.draw();
  };
  return table;
}

const sizeColumn = {
  title: "Layers",
  numeric: true,
  key: (row) => row.size,
  fill: (cell, row) => cell.append(row.size.toLocaleString("en")),
};
const opTable = makeTable("ops", [opColumn, sizeColumn, shareColumn, ...measureColumns], () => ops, 8);

// The layers that pass the filter, where those of one kind may be folded into a row with their sum.
let layerRows = [];

function foldedRow(members) {
  if (members.length === 1) return members[0];
  const name = foldedName(members.map((member) => member.name));
  return {...members[0], ...sumOf(members), name, members, bound: boundOf(members)};
}

// A long path wraps after a slash. One of very many parts wraps anywhere.
function addPath(parent, path) {
  const parts = path.match(/[^/]*\/|[^/]+/g) ?? [];
  if (parts.length < 2 || parts.length > 20) parent.append(path);
  else for (const textContent of parts) add(parent, "span", {textContent});
}

const nameColumn = textColumn("Layer", (row) => row.name, (cell, row) => {
  cell.className = "name";
  if (!row.members) return addPath(cell, row.name);
  row.toggle = add(cell, "button");
  addPath(row.toggle, `${row.name} \u00d7${row.size}`);
  row.toggle.setAttribute("aria-expanded", Boolean(row.open));
  row.toggle.onclick = () => {
    row.open = !row.open;
    layerTable.draw();
    row.toggle.focus({preventScroll: true});
  };
});
const orderColumn = {title: "#", key: (row) => row.position, fill: (cell, row) => cell.append(row.position + 1)};
const boundColumn = textColumn("Bound", (row) => (row.bound === "fused" ? "" : row.bound));
const shapeColumn = textColumn("Output", (row) => row.shape);
const layerColumns = [nameColumn, shareColumn, ...measureColumns, opColumn, shapeColumn, orderColumn];
if (data.roof) layerColumns.splice(3, 0, boundColumn);
const layerTable = makeTable("layers", layerColumns, () => layerRows, 15);

function filterLayers() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const passing = layers.filter(({hidden, name, op}) => !hidden && `${name} ${op}`.toLowerCase().includes(wanted));
  layerRows = view.fold ? groupBy(passing, (layer) => layer.kind).map(foldedRow) : passing;
  layerTable.shown = layerTable.firstPage;
  const noun = (root.gaps[view.measure] > 0 ? "counted " : "") + measures[view.measure].noun;
  const part = passing.length < layers.length ? `${passing.length} of ` : "";
  byId("layer-count").textContent =
      `${part}${layers.length} layers, with ${asShare(sumOf(passing))} of the ${noun}.` +
      (layerRows.length < passing.length ? " A folded row shows the sum of its layers." : "");
}

// Both tables open on the dearest rows, unless the report was asked for an order that is no measure.
function sortTables(key) {
  opTable.sortBy(shareColumn);
  layerTable.sortBy({order: orderColumn, name: nameColumn}[key] ?? shareColumn);
}
/* )js" /**/
