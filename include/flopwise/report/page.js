/* The script of the HTML report. This file is also a C++ string literal: page.hpp tells how. *\
/ R"js( */
// Names reach the page only as text nodes. The script draws what can be seen and no more, so the size of the document
// does not grow with the model.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function inUnits(value, step, units) {
  if (value < step) return Math.round(value) + units[0];
  let unit = 0;
  for (; value >= step - 0.5 && unit + 1 < units.length; ++unit) value /= step;
  return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0) + units[unit];
}
const asCount = (value) => inUnits(value, 1000, ["", ...[..."kMGTPEZYRQ"].map((prefix) => " " + prefix)]);
const asBytes = (value) => inUnits(value, 1024, [" B", ...[..."KMGTPEZY"].map((prefix) => ` ${prefix}iB`)]);
const asShare = (part, whole) => (whole > 0 ? ((100 * part) / whole).toFixed(1) + "%" : "-");

// In the order of a layer's counts.
const measures = [["FLOPs", asCount], ["MACs", asCount], ["Params", asCount], ["Bytes moved", asBytes]];
if (data.backward) measures.push(["Backward FLOPs", asCount]);

// Scopes and layers make one tree. A scope joins its parent when its first layer does, which keeps the run's order.
const scopes = data.scopes.map(([label]) => ({label, parts: [], values: measures.map(() => 0)}));
data.scopes.forEach(([, parent], id) => (scopes[id].parent = scopes[parent]));
const root = scopes[0];
const layers = data.layers.map(([name, op, shape, scope, hidden, ...counts]) => {
  const label = name.slice(name.lastIndexOf("/") + 1);
  const layer = {name, label, op, shape, hidden, counts, values: counts.map(Number), parent: scopes[scope]};
  for (let part = layer; part.parent && part.parent.parts.push(part) === 1; ) part = part.parent;
  layer.values.forEach((value, i) => (layer.parent.values[i] += value));
  return layer;
});
for (const scope of scopes.slice(1).reverse()) scope.values.forEach((value, i) => (scope.parent.values[i] += value));

const hues = new Map();
for (const {op} of layers) if (!hues.has(op)) hues.set(op, (24 + 137.5 * hues.size) % 360);

const flame = {focus: root, measure: 0, rowHeight: 26, letterWidth: 7, deepest: 24, thinnest: 0.15};

function describe(part) {
  const [title, spell] = measures[flame.measure];
  const value = part.values[flame.measure];
  const name = part.parts ? part.label : `${part.name} (${part.op}, ${part.shape})`;
  return `${name}: ${title} ${spell(value)}, ${asShare(value, root.values[flame.measure])} of the total`;
}

function zoom(scope) {
  flame.focus = scope;
  drawFlame();
}

function drawFlame() {
  const area = byId("flame");
  const caption = byId("flame-caption");
  const whole = flame.focus.values[flame.measure];
  const spell = measures[flame.measure][1];
  const pixels = area.clientWidth;
  let rows = 0;
  const drawBox = (part, row, left, width) => {
    const letters = (width * pixels) / 100 / flame.letterWidth;
    const full = `${part.label} \u00b7 ${spell(part.values[flame.measure])}`;
    const text = full.length < letters ? full : Math.min(part.label.length, 8) < letters ? part.label : "";
    const box = add(area, "button", {textContent: text, title: describe(part), className: part.parts ? "" : "layer"});
    box.style.cssText = `top:${row * flame.rowHeight}px;left:${left}%;width:${width}%;--hue:${hues.get(part.op) ?? 0}`;
    box.onmouseenter = box.onfocus = () => (caption.textContent = box.title);
    box.onclick = () => zoom(part.parts ? part : part.parent);
    rows = Math.max(rows, row + 1);
    return box;
  };
  // Neighbours too thin to see share one box.
  const drawParts = (scope, row, left, levels) => {
    let thin = {count: 0, width: 0};
    const drawThin = () => {
      if (thin.width >= flame.thinnest) {
        const values = measures.map(() => (thin.width * whole) / 100);
        const group = {label: `${thin.count} small parts`, parts: [], values};
        const box = drawBox(group, row, left - thin.width, thin.width);
        box.onclick = () => zoom(scope);
      }
      thin = {count: 0, width: 0};
    };
    for (const part of scope.parts) {
      const width = (100 * part.values[flame.measure]) / whole;
      if (width >= flame.thinnest) {
        drawThin();
        drawBox(part, row, left, width);
        if (part.parts && levels > 1) drawParts(part, row + 1, left, levels - 1);
      } else if (width > 0) {
        thin = {count: thin.count + 1, width: thin.width + width};
      }
      left += width;
    }
    drawThin();
  };
  area.replaceChildren();
  const above = [];
  for (let scope = flame.focus.parent; scope; scope = scope.parent) above.unshift(scope);
  above.forEach((scope, row) => drawBox(scope, row, 0, 100).classList.add("above"));
  drawBox(flame.focus, above.length, 0, 100);
  if (whole > 0) drawParts(flame.focus, above.length + 1, 0, flame.deepest);
  area.style.height = `${rows * flame.rowHeight}px`;
  caption.textContent = "Click a scope to zoom in, and a bar above it to zoom out. Layers are coloured by op.";
  [...byId("measures").children].forEach((button, i) => button.setAttribute("aria-pressed", i === flame.measure));
}

function drawMemory() {
  const chart = byId("memory");
  const moments = data.memory;
  if (!moments) return; // A training step's plot is in the page already.
  const draw = (tag, attributes, text = "") => {
    const shape = chart.appendChild(document.createElementNS(chart.namespaceURI, tag));
    for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
    shape.textContent = text;
  };
  const peak = moments.reduce((best, [, bytes], i) => (bytes > moments[best][1] ? i : best), 0);
  const [left, top, right, bottom] = [62, 10, chart.clientWidth - 6, chart.clientHeight - 20];
  const x = (i) => left + ((right - left) * i) / moments.length;
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (moments[peak][1] || 1);
  chart.replaceChildren();
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    const bytes = part * moments[peak][1];
    draw("line", {x1: left, x2: right, y1: y(bytes), y2: y(bytes)});
    draw("text", {x: left - 6, y: y(bytes) + 4, "text-anchor": "end"}, asBytes(bytes));
  }
  // Layers that share a pixel show their highest.
  const stride = Math.ceil(moments.length / 1000);
  let outline = `M${left} ${bottom}`;
  for (let i = 0; i < moments.length; i += stride) {
    const highest = moments.slice(i, i + stride).reduce((most, [, bytes]) => Math.max(most, bytes), 0);
    outline += `V${y(highest).toFixed(1)}H${x(Math.min(i + stride, moments.length)).toFixed(1)}`;
  }
  draw("path", {d: `${outline}V${bottom}`});
  draw("circle", {cx: x(peak + 0.5), cy: y(moments[peak][1]), r: 4});
  draw("text", {x: left, y: bottom + 15}, "first layer");
  draw("text", {x: right, y: bottom + 15, "text-anchor": "end"}, "last layer");
  const tell = (i) => {
    byId("memory-caption").textContent = `${i === peak ? "Peak: " : ""}${asBytes(moments[i][1])} at ${moments[i][0]}`;
  };
  chart.onmousemove = (event) => {
    const along = (event.clientX - chart.getBoundingClientRect().left - left) / (right - left);
    const i = Math.floor(along * moments.length);
    tell(i >= 0 && i < moments.length ? i : peak);
  };
  chart.onmouseleave = () => tell(peak);
  tell(peak);
}

// Each column has a title, what it sorts by, its text, and for a count the exact digits.
const exactly = (digits) => (digits === null ? "not known" : BigInt(digits).toLocaleString("en"));
const columns = [
  ...[["Layer", "name"], ["Op", "op"], ["Output", "shape"]].map(([title, field]) => {
    return {title, key: (layer) => layer[field], text: (layer) => layer[field]};
  }),
  ...measures.map(([title, spell], i) => ({
    title,
    key: (layer) => layer.values[i],
    text: (layer) => (layer.counts[i] === null ? "?" : spell(layer.values[i])),
    exact: (layer) => exactly(layer.counts[i]),
  })),
];
const pageSize = 200;
const table = {column: null, direction: 1, rows: pageSize};

function drawTable() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const rows = layers.filter((layer) => !layer.hidden && `${layer.name} ${layer.op}`.toLowerCase().includes(wanted));
  if (table.column) {
    const {key, exact} = table.column;
    const compare = exact ? (a, b) => a - b : new Intl.Collator("en", {numeric: true}).compare;
    rows.sort((a, b) => table.direction * compare(key(a), key(b)));
  }
  const body = byId("layers").tBodies[0];
  body.replaceChildren();
  for (const layer of rows.slice(0, table.rows)) {
    const line = add(body, "tr");
    for (const {text, exact} of columns)
      add(line, "td", {textContent: text(layer), ...(exact && {className: "number", title: exact(layer)})});
  }
  const order = table.direction > 0 ? "ascending" : "descending";
  for (const column of columns) column.head.setAttribute("aria-sort", column === table.column ? order : "none");
  const flops = rows.reduce((sum, layer) => sum + layer.values[0], 0);
  byId("layer-count").textContent =
      `${rows.length} of ${layers.length} layers, with ${asShare(flops, root.values[0])} of the FLOPs.`;
  byId("more").hidden = rows.length <= table.rows;
}

measures.forEach(([title], i) => {
  add(byId("measures"), "button", {textContent: title}).onclick = () => {
    flame.measure = i;
    drawFlame();
  };
});
const headings = add(byId("layers").tHead, "tr");
for (const column of columns) {
  column.head = add(headings, "th", {className: column.exact ? "number" : ""});
  add(column.head, "button", {textContent: column.title}).onclick = () => {
    table.direction = table.column === column ? -table.direction : column.exact ? -1 : 1;
    table.column = column;
    drawTable();
  };
}
byId("filter").oninput = () => {
  table.rows = pageSize;
  drawTable();
};
byId("more").onclick = () => {
  table.rows *= 3;
  drawTable();
};
for (const redraw of [drawFlame, drawMemory]) addEventListener("resize", redraw);
drawFlame();
drawTable();
drawMemory();
/* )js" /**/
