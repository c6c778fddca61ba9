/* The flame graph of the HTML report. This file is also a C++ string literal: page.hpp tells how. *\
/ R"js( */
/* global add, asShare, byId, figure, foldedName, groupBy, layers, measures, ops, paint, palette, percentOf, root,
   scopes, sumOf, view */
/* exported resetFlame */

// Widths are in percent. `path` holds the boxes from the root to the one that is zoomed in on.
const flame = {
  byOp: scopes.some((scope) => scope.parts.filter((part) => !part.parts).length > 0.9 * layers.length),
  path: [], rowHeight: 26, letterWidth: 7, deepest: 24, thinnest: 0.2, gapWidth: 12,
};

// A box stands for the layers or scopes of one kind.
function boxOf(members) {
  const {op, shape} = members[0];
  const times = members.length > 1 ? ` \u00d7${members.length}` : "";
  const label = foldedName(members.map((member) => member.label)) + times;
  if (members[0].parts) return {...sumOf(members), label, op, parts: members.flatMap((member) => member.parts)};
  const name = foldedName(members.map((member) => member.name)) + times;
  // A file may name a layer after another op, as TensorFlow Lite names a convolution after its activation.
  const namesOp = label.toLowerCase().includes(op.slice(0, 3).toLowerCase());
  const shown = flame.byOp ? name : namesOp ? label : `${op}: ${label}`;
  return {...sumOf(members), label: shown, op, title: `${name} (${op}, ${shape})`};
}

function boxesIn(box) {
  if (!box.inner) box.inner = groupBy(box.parts ?? [], (part) => (view.fold ? part.kind : part)).map(boxOf);
  return box.inner;
}

function boxByOp(label, members) {
  const inner = groupBy(members, (layer) => layer.op).map((parts) => {
    return {...sumOf(parts), label: parts[0].op, op: parts[0].op, parts};
  });
  return {...sumOf(members), label, parts: members, inner: inner.sort((a, b) => percentOf(b) - percentOf(a))};
}

// The layers in a box that lack the measure.
function uncountedIn(box) {
  const found = [];
  for (const pending = [...box.parts].reverse(); pending.length > 0; ) {
    const part = pending.pop();
    if (part.gaps[view.measure] === 0) continue;
    if (!part.parts) found.push(part);
    else for (let i = part.parts.length; i-- > 0; ) pending.push(part.parts[i]);
  }
  return {...boxByOp(`${found.length} not counted`, found), uncounted: true};
}

function describeBox(box, uncounted) {
  const name = box.title ?? box.label;
  const {noun, title} = measures[view.measure];
  if (uncounted) return `${name}: the ${noun} could not be counted, so this width says nothing about the cost`;
  const gaps = box.gaps[view.measure];
  const whole = root.gaps[view.measure] > 0 ? "what is counted" : "the total";
  return `${name}: ${title} ${figure(box, view.measure)}, ${asShare(box)} of ${whole}` +
      (gaps > 0 ? `, with ${gaps} not counted` : "");
}

// The graph is one stop of the Tab key, and the arrows move inside it.
function moveInFlame(event) {
  const from = event.target;
  const row = (step) => [...byId("flame").children].filter((other) => other.row === from.row + step);
  const beside = (step) => row(0)[row(0).indexOf(from) + step];
  const overlaps = (other) => other.left < from.right - 1e-6 && other.right > from.left + 1e-6;
  const moves = {
    ArrowLeft: () => beside(-1)?.focus(),
    ArrowRight: () => beside(1)?.focus(),
    ArrowUp: () => row(-1).find(overlaps)?.focus(),
    ArrowDown: () => row(1).find(overlaps)?.focus(),
    Escape: () => zoom(flame.path.slice(0, Math.max(1, flame.path.length - 1))),
  };
  if (!moves[event.key]) return;
  event.preventDefault();
  moves[event.key]();
}

function zoom(path) {
  flame.path = path;
  drawFlame().focus({preventScroll: true});
}

// Returns the button of the box that is zoomed in on.
function drawFlame() {
  const area = byId("flame");
  const caption = byId("flame-caption");
  const pixels = area.clientWidth;
  const isUncounted = (path) => path.some((box) => box.uncounted);
  let rows = 0;
  let tabStop = null;
  const drawBox = (path, left, width) => {
    const box = path[path.length - 1];
    const uncounted = isUncounted(path);
    const letters = ((width * pixels) / 100 - 5) / flame.letterWidth;
    const named = uncounted ? [] : [`${box.label} \u00b7 ${figure(box, view.measure)}`];
    if (!uncounted && path.length > 1) named.unshift(`${named[0]} \u00b7 ${asShare(box)}`);
    const text = named.find((each) => each.length < letters) ?? (letters > 3 ? box.label : "");
    const button = add(area, "button", {textContent: text, title: describeBox(box, uncounted), tabIndex: -1});
    Object.assign(button, {row: path.length - 1, left, right: left + width});
    button.style.cssText = `top:${button.row * flame.rowHeight}px;left:${left}%;width:${width}%`;
    if (uncounted) button.className = "uncounted";
    else if (box.op) paint(button, box.op);
    button.onmouseenter = () => (caption.textContent = button.title);
    button.onfocus = () => {
      tabStop.tabIndex = -1;
      tabStop = Object.assign(button, {tabIndex: 0});
      caption.textContent = button.title;
    };
    button.onclick = () => zoom(box.parts ? path : path.slice(0, -1));
    rows = Math.max(rows, path.length);
    return button;
  };
  // Neighbours too thin to see share one box.
  const drawInner = (path, left, room) => {
    const outer = path[path.length - 1];
    const weight = (box) => (isUncounted(path) ? box.size : Number(box.values[view.measure]));
    if (!(weight(outer) > 0) || path.length > flame.path.length + flame.deepest) return;
    let thin = [];
    const drawThin = () => {
      const sum = sumOf(thin);
      const width = (room * weight(sum)) / weight(outer);
      const label = `${thin.length} small parts`;
      if (width >= flame.thinnest) drawBox([...path, {...sum, label}], left - width, width);
      thin = [];
    };
    for (const box of boxesIn(outer)) {
      const width = (room * weight(box)) / weight(outer);
      if (width >= flame.thinnest) {
        drawThin();
        drawBox([...path, box], left, width);
        drawInner([...path, box], left, width);
      } else if (width > 0) {
        thin.push(box);
      }
      left += width;
    }
    drawThin();
  };

  area.replaceChildren();
  area.onkeydown = moveInFlame;
  const above = flame.path.map((_, row) => drawBox(flame.path.slice(0, row + 1), 0, 100));
  tabStop = Object.assign(above.pop(), {tabIndex: 0});
  for (const button of above) button.classList.add("above");
  // What is not counted has no width, so it stands apart at the right, and the rest keeps its proportions.
  const focus = flame.path[flame.path.length - 1];
  const hasGaps = focus.gaps[view.measure] > 0 && !isUncounted(flame.path);
  const room = !hasGaps ? 100 : focus.values[view.measure] > 0 ? 100 - Math.max(flame.gapWidth, 1e4 / pixels) : 0;
  drawInner(flame.path, 0, room);
  if (hasGaps) {
    const path = [...flame.path, uncountedIn(focus)];
    drawBox(path, room, 100 - room);
    drawInner(path, room, 100 - room);
  }
  area.style.height = `${rows * flame.rowHeight}px`;
  caption.textContent = "Click a box or press Enter to zoom in. Click one above it or press Escape to zoom out.";
  return tabStop;
}

function drawLegend() {
  const legend = byId("legend");
  const entry = (text) => {
    const item = add(legend, "li");
    const swatch = add(item, "span", {className: "swatch"});
    item.append(text);
    return swatch;
  };
  legend.replaceChildren();
  const costly = ops.filter((op) => percentOf(op) > 0).sort((a, b) => percentOf(b) - percentOf(a));
  for (const op of costly) if (palette.has(op.op)) paint(entry(`${op.op} ${asShare(op)}`), op.op);
  const others = costly.filter(({op}) => !palette.has(op));
  if (others.length > 0) paint(entry(`Other ops ${asShare(sumOf(others))}`));
  if (!flame.byOp) entry("Scope");
  if (root.gaps[view.measure] > 0) entry("Not counted, and not to scale").classList.add("uncounted");
}

// Each box of the old path is looked for in the new tree, so that another measure keeps the zoom.
function resetFlame() {
  const path = [flame.byOp ? boxByOp(root.label, layers) : boxOf([root])];
  for (const {label} of flame.path.slice(1)) {
    const same = boxesIn(path[path.length - 1]).find((box) => box.parts && box.label === label);
    if (!same) break;
    path.push(same);
  }
  flame.path = path;
  byId("flame-title").textContent = `${measures[view.measure].title} by ${flame.byOp ? "op" : "scope"}`;
  drawFlame();
  drawLegend();
}
/* )js" /**/
