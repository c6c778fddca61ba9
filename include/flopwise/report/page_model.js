/* The layers of the HTML report, and their sums. This file is also a C++ string literal: page.hpp tells how. *\
/ R"js( */
// Names reach the page only as text nodes. The script draws what can be seen and no more, so the size of the document
// does not grow with the model.
/* exported add, asCount, asRate, asShare, figure, foldedName, layers, paint, palette, percentOf, root, view */
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    groups.has(key) ? groups.get(key).push(item) : groups.set(key, [item]);
  }
  return [...groups.values()];
}

function inUnits(value, step, units) {
  let unit = 0;
  for (; value >= step - 0.5 && unit + 1 < units.length; ++unit) value /= step;
  const nudged = value * (1 + 1e-15); // so that a tie rounds up, as it does in C++
  return nudged.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0) + units[unit];
}
const prefixed = (unit) => ["", ..."kMGTPEZYRQ"].map((prefix) => ` ${prefix}${unit}`.trimEnd());
const byteUnits = [" B", ...[..."KMGTPEZY"].map((prefix) => ` ${prefix}iB`)];
const asCount = (value) => (value < 1000 ? `${Math.round(value)}` : inUnits(value, 1000, prefixed("")));
const asBytes = (value) => (value < 1024 ? `${Math.round(value)} B` : inUnits(value, 1024, byteUnits));
const asTime = (seconds) => (seconds > 0 ? inUnits(seconds * 1e9, 1000, [" ns", " us", " ms", " s"]) : "0");
const asRate = (value, unit) => inUnits(value, 1000, prefixed(unit));

// In the order of a layer's figures. A count is a BigInt of the whole batch, and is shown divided by `per`.
const samples = BigInt(data.samples);
const measures = [
  data.roof && {title: "Time", noun: "time", spell: asTime},
  {title: "FLOPs", noun: "FLOPs", spell: asCount, per: samples, sort: "flops"},
  {title: "MACs", noun: "MACs", spell: asCount, per: samples, sort: "macs"},
  {title: "Params", noun: "params", spell: asCount, per: 1n, sort: "params"},
  {title: "Bytes moved", noun: "bytes moved", spell: asBytes, per: samples, sort: "bytes"},
  data.backward && {title: "Backward FLOPs", noun: "backward FLOPs", spell: asCount, per: samples},
].filter(Boolean);

// What the reader has chosen for the whole page.
const view = {measure: 0, fold: true, exact: false};

// Each layer, scope and group is a sum: its `values`, its number of layers in `size`, and in `gaps` how many of those
// are not counted. Both arrays are by measure.
function sumOf(parts) {
  const sum = {values: measures.map(({per}) => (per ? 0n : 0)), gaps: measures.map(() => 0), size: 0};
  for (const part of parts) {
    for (let i = 0; i < measures.length; ++i) {
      sum.values[i] += part.values[i];
      sum.gaps[i] += part.gaps[i];
    }
    sum.size += part.size;
  }
  return sum;
}

// Unknown is never zero: it reads "?", and a sum that lacks a layer says so.
function figure(sum, i, exact = view.exact) {
  if (sum.gaps[i] > 0 && sum.gaps[i] === sum.size && !sum.values[i]) return "?";
  const {per, spell} = measures[i];
  const value = per ? sum.values[i] / per : sum.values[i];
  const sign = sum.gaps[i] === 0 ? "" : data.worstCase ? "~ " : ">= ";
  return sign + (exact && per ? value.toLocaleString("en") : spell(Number(value)));
}

// Two layers or scopes are of one kind if their names differ only in numbers, and all that they hold is the same.
const kinds = new Map();
function kindOf(name, content) {
  const key = `${name.replace(/\d+/g, "0")}\n${content}`;
  if (!kinds.has(key)) kinds.set(key, kinds.size);
  return kinds.get(key);
}

// "block{1-3}/mlp" for the names of one kind. Numbers that are neither a range nor few become a star.
function foldedName(names) {
  const pieces = names.map((name) => name.split(/(\d+)/));
  const fold = (piece, at) => {
    const all = [...new Set(pieces.map((each) => each[at]))].sort((a, b) => a - b);
    if (all.length === 1) return piece;
    const last = all[all.length - 1];
    return `{${last - all[0] + 1 === all.length ? `${all[0]}\u2013${last}` : all.length <= 4 ? all.join() : "*"}}`;
  };
  return pieces[0].map((piece, at) => (at % 2 ? fold(piece, at) : piece)).join("");
}

// A figure in an array is only the part that is known.
function readLayer([name, op, shape, position, scope, hidden, figures, bound, flops, bytes]) {
  const values = figures.map((each, i) => (measures[i].per ? BigInt(`${each}`) : Number(each)));
  const gaps = figures.map((each) => Number(Array.isArray(each)));
  const content = `${op}\n${shape}\n${values.filter((_, i) => measures[i].per)}\n${gaps}`;
  const label = name.slice(name.lastIndexOf("/") + 1);
  const kind = kindOf(name, content);
  return {name, label, op, shape, position, scope, hidden, values, gaps, size: 1, kind, bound, flops, bytes};
}
const layers = data.layers.map(readLayer).sort((a, b) => a.position - b.position);

// Scopes and layers make one tree. A scope joins its parent when its first layer does, which keeps the run's order.
// A parent comes before its scopes in the list, so the sums need no recursion.
const scopes = data.scopes.map(([label, scope]) => ({label, scope, parts: []}));
for (const layer of layers)
  for (let part = layer; part.scope !== null && scopes[part.scope].parts.push(part) === 1; ) part = scopes[part.scope];
for (const scope of [...scopes].reverse()) {
  const kind = kindOf(scope.label, scope.parts.map((part) => part.kind).join());
  Object.assign(scope, sumOf(scope.parts), {kind});
}
const root = scopes[0];

const percentOf = (sum, i = view.measure) => (100 * Number(sum.values[i])) / Number(root.values[i]) || 0;
function asShare(sum, i = view.measure) {
  const percent = percentOf(sum, i);
  if (percent === 0) return sum.gaps[i] > 0 ? "?" : "0%";
  return percent < 0.05 ? "< 0.1%" : `${percent.toFixed(1)}%`;
}

// What limits the time of some layers: "memory", "compute" or "mixed"; or "fused" if they all are.
function boundOf(members) {
  const bounds = new Set(members.map((member) => member.bound));
  return bounds.size > 1 ? "mixed" : members[0].bound;
}

const ops = groupBy(layers, (layer) => layer.op).map((members) => {
  return {...sumOf(members), op: members[0].op, bound: boundOf(members)};
});

// The ops with the largest shares get a colour, and the first measure weighs most. More could not be told apart.
const hues = [24, 210, 135, 280, 52, 178, 330, 88];
const prominence = (op) => measures.reduce((sum, _, i) => sum + percentOf(op, i) * (i === 0 ? 20 : 1), 0);
const palette = new Map(
    [...ops].sort((a, b) => prominence(b) - prominence(a)).slice(0, hues.length).map(({op}, i) => [op, hues[i]]));

function paint(element, op) {
  element.classList.add(palette.has(op) ? "coloured" : "other");
  if (palette.has(op)) element.style.setProperty("--hue", palette.get(op));
  return element;
}
/* )js" /**/
