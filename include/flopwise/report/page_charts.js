/* The charts of the HTML report. This file is also a C++ string literal: page.hpp tells how. *\
/ R"js( */
/* global asBytes, asCount, asRate, asShare, byId, data, figure, foldedName, groupBy, layers, paint, percentOf, sumOf */
/* exported drawMemory, drawRoofline */

// Empties a chart, and returns what draws a shape in it.
function penFor(chart) {
  chart.replaceChildren();
  return (tag, attributes, text = "") => {
    const shape = chart.appendChild(document.createElementNS(chart.namespaceURI, tag));
    for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
    shape.textContent = text;
    return shape;
  };
}

// The pointer and the arrow keys choose one of a chart's `count` points. `nearest` takes pixels in the chart, and
// `tell` is given a point's index, or `usual` when none is chosen.
function letBrowse(chart, count, usual, nearest, tell) {
  let chosen = usual;
  const choose = (i) => tell((chosen = i));
  chart.tabIndex = 0;
  chart.onmousemove = ({clientX, clientY}) => {
    const {left, top} = chart.getBoundingClientRect();
    choose(nearest(clientX - left, clientY - top));
  };
  chart.onmouseleave = chart.onblur = () => choose(usual);
  chart.onkeydown = (event) => {
    const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    if (!step) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(count - 1, chosen + step)));
  };
  tell(usual);
}

function drawMemory() {
  const moments = data.memory;
  if (!moments?.length) return; // A training step's plot is in the page already.
  const chart = byId("memory");
  const draw = penFor(chart);
  const peak = moments.reduce((best, [, bytes], i) => (bytes > moments[best][1] ? i : best), 0);
  const [left, top, right, bottom] = [62, 10, chart.clientWidth - 6, chart.clientHeight - 20];
  const x = (i) => left + ((right - left) * i) / moments.length;
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (moments[peak][1] || 1);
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
  draw("text", {x: left, y: bottom + 15}, "first layer");
  draw("text", {x: right, y: bottom + 15, "text-anchor": "end"}, "last layer");
  const marker = draw("circle", {r: 4});
  const nearest = (at) => (at >= left && at < right ? Math.floor((at - left) / (x(1) - left)) : peak);
  letBrowse(chart, moments.length, peak, nearest, (i) => {
    marker.setAttribute("cx", x(i + 0.5));
    marker.setAttribute("cy", y(moments[i][1]));
    byId("memory-caption").textContent = `${i === peak ? "Peak: " : ""}${asBytes(moments[i][1])} at ${moments[i][0]}`;
  });
}

// A dot for each kind of layer, the slowest first. Time is the first measure.
function rooflineDots() {
  const drawable = layers.filter(({values, flops, bytes}) => values[0] > 0 && flops > 0 && bytes > 0);
  const place = ({kind, flops, bytes, values}) => `${kind} ${flops} ${bytes} ${values[0]}`;
  return groupBy(drawable, place).map((members) => {
    const {op, flops, bytes, values} = members[0];
    return {...sumOf(members), op, members, intensity: flops / bytes, rate: flops / values[0]};
  }).sort((a, b) => b.values[0] - a.values[0]);
}

function drawRoofline() {
  const chart = byId("roofline");
  if (!chart) return;
  const draw = penFor(chart);
  const {peak, bandwidth} = data.roof;
  const ridge = peak / bandwidth;
  const all = rooflineDots();
  const dots = all.slice(0, 500);
  const [left, top, right, bottom] = [46, 22, chart.clientWidth - 14, chart.clientHeight - 36];
  // A logarithmic axis between two powers of ten.
  const axis = (values, from, to) => {
    const low = Math.floor(Math.log10(Math.min(...values)));
    const high = Math.ceil(Math.log10(Math.max(...values)));
    const powers = Array.from({length: high - low + 1}, (_, i) => low + i);
    const ticks = powers.filter((_, i) => i % Math.ceil(powers.length / 9) === 0).map((power) => Number(`1e${power}`));
    const at = (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low);
    return Object.assign(at, {ticks, least: 10 ** low});
  };
  const x = axis([ridge / 4, ridge * 4, ...dots.map((dot) => dot.intensity)], left, right);
  const y = axis([peak / 4, peak * 1.5, ...dots.map((dot) => dot.rate)], bottom, top);
  const round = (tick) => (tick < 1 ? `${tick}` : asCount(tick).replace(/\.0+/, ""));
  for (const tick of x.ticks) {
    draw("line", {x1: x(tick), x2: x(tick), y1: top, y2: bottom});
    draw("text", {x: x(tick), y: bottom + 15, "text-anchor": "middle"}, round(tick));
  }
  for (const tick of y.ticks) {
    draw("line", {x1: left, x2: right, y1: y(tick), y2: y(tick)});
    draw("text", {x: left - 6, y: y(tick) + 4, "text-anchor": "end"}, round(tick));
  }
  draw("text", {x: (left + right) / 2, y: bottom + 32, "text-anchor": "middle"}, "FLOPs per byte");
  draw("text", {x: 0, y: 10}, "FLOP/s");
  const start = Math.max(x.least, y.least / bandwidth);
  draw("path", {d: `M${x(start)} ${y(start * bandwidth)}L${x(ridge)} ${y(peak)}H${right}`});
  const circles = dots.map((dot) => {
    return paint(draw("circle", {cx: x(dot.intensity), cy: y(dot.rate), r: 3 + Math.sqrt(percentOf(dot, 0))}), dot.op);
  });

  const distance = (dot, atX, atY) => Math.hypot(x(dot.intensity) - atX, y(dot.rate) - atY);
  const nearest = (...at) => {
    const distances = dots.map((dot) => distance(dot, ...at));
    return distances.indexOf(Math.min(30, ...distances));
  };
  const describe = (dot) =>
    `${foldedName(dot.members.map(({name}) => name))}${dot.size > 1 ? ` \u00d7${dot.size}` : ""} (${dot.op}): ` +
    `${figure(dot, 0)}, ${asShare(dot, 0)} of the time, ${asRate(dot.rate, "FLOP/s")}, ` +
    `${asRate(dot.intensity, "FLOP/B")}`;
  const usual = `The roof is ${asRate(peak, "FLOP/s")} and ${asRate(bandwidth, "B/s")}. ` +
      "A larger dot takes more time. One above the slope is served by a cache. " +
      "A layer without FLOPs or bytes has none." +
      (dots.length < all.length ? ` Only the ${dots.length} slowest of ${all.length} are drawn.` : "");
  letBrowse(chart, dots.length, -1, nearest, (chosen) => {
    circles.forEach((circle, i) => circle.classList.toggle("chosen", i === chosen));
    byId("roofline-caption").textContent = dots[chosen] ? describe(dots[chosen]) : usual;
  });
}
/* )js" /**/
