/* The controls of the HTML report. This file is also a C++ string literal: page.hpp tells how. *\
/ R"js( */
/* global add, byId, data, drawFlame, drawMemory, drawRoofline, filterLayers, flame, layerTable, measures, opTable,
   resetFlame, root, sortTables, view */

// A row of buttons, of which one is pressed.
function offerChoice(id, titles, first, choose) {
  const buttons = titles.map((title) => add(byId(id), "button", {textContent: title}));
  const press = (chosen) => buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
  buttons.forEach((button, i) => {
    button.onclick = () => {
      press(i);
      choose(i);
    };
  });
  press(first);
}

function showMeasure(measure, order) {
  view.measure = measure;
  resetFlame();
  filterLayers();
  sortTables(order);
}

function refilter() {
  filterLayers();
  layerTable.draw();
}

// Each row of totals gets about as many as the others, so that none stands alone.
function spreadTotals() {
  const {children, clientWidth, style} = byId("totals");
  const rows = Math.ceil(children.length / Math.max(1, Math.floor(clientWidth / 136)));
  style.setProperty("--card-width", `calc(${100 / Math.ceil(children.length / rows)}% - 16px)`);
}

// The page opens on the measure that the report is sorted by, or else on the first that is not zero.
const sorted = measures.findIndex(({sort}) => sort === data.sort);
const opening = sorted >= 0 ? sorted : Math.max(0, root.values.findIndex((value) => value > 0));
offerChoice("measures", measures.map(({title}) => title), opening, showMeasure);
offerChoice("groupings", ["By scope", "By op"], Number(flame.byOp), (chosen) => {
  Object.assign(flame, {byOp: chosen === 1, path: []});
  resetFlame();
});
byId("filter").oninput = refilter;
byId("fold").onchange = ({target}) => {
  view.fold = target.checked;
  resetFlame();
  refilter();
};
byId("exact").onchange = ({target}) => {
  view.exact = target.checked;
  for (const redraw of [drawFlame, opTable.draw, layerTable.draw]) redraw();
};
// A browser may have restored the boxes of an earlier visit.
Object.assign(view, {fold: byId("fold").checked, exact: byId("exact").checked});
for (const redraw of [spreadTotals, drawFlame, drawMemory, drawRoofline]) addEventListener("resize", redraw);
spreadTotals();
showMeasure(opening, data.sort);
drawMemory();
drawRoofline();
/* )js" /**/
