#pragma once

namespace flopwise::detail {

// The style sheet of the HTML report, in light and dark.
inline constexpr const char* page_style = R"css(
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #ffffff; --ink: #1b2028; --faint: #5b6572; --line: #dde1e7;
  --accent: #2563c9; --alarm: #b42318; --tint: 78%; --scope: #d9e0ea;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151a; --card: #1b2028; --ink: #e6e9ee; --faint: #9aa5b3; --line: #303844;
    --accent: #77a9f7; --alarm: #ff8f84; --tint: 30%; --scope: #364152;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1240px; margin: 0 auto; padding: 20px; background: var(--page); color: var(--ink);
  font: 14px/1.4 system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 16px; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 24px; }
h2 { margin: 0 0 8px; font-size: 15px; }
header p, dt, dd, .caption { margin: 0; color: var(--faint); }
section, #totals div, .note {
  padding: 12px 14px; border: 1px solid var(--line); border-radius: 8px; background: var(--card);
}
section, #totals, .note { margin: 12px 0 0; overflow-x: auto; }
.note { padding: 6px 14px; border-left: 4px solid var(--accent); }
#uncounted { border: 2px solid var(--alarm); }
#uncounted h2 { color: var(--alarm); }
#totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); gap: 12px; }
dd { font-size: 12px; overflow-wrap: anywhere; }
dd.large { color: var(--ink); font-size: 22px; font-weight: 600; }
.bar { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: center; margin-bottom: 8px; }
.bar h2 { margin: 0; }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 0 12px; }
.caption { min-height: 20px; margin-top: 6px; font-size: 12px; overflow-wrap: anywhere; }
button, input {
  padding: 3px 10px; border: 1px solid var(--line); border-radius: 6px; background: none; color: inherit; font: inherit;
}
button { cursor: pointer; }
#measures button { margin-left: 4px; }
#measures [aria-pressed=true] { border-color: var(--accent); color: var(--accent); }
#flame { position: relative; }
#flame button {
  position: absolute; height: 26px; padding: 0; border: 0; border-radius: 0; box-shadow: inset -1px -1px var(--card);
  background: var(--scope); font-size: 12px; text-align: left; text-indent: 5px; white-space: nowrap; overflow: hidden;
}
#flame button.layer { background: hsl(var(--hue) 62% var(--tint)); }
#flame button.above { color: var(--faint); }
#flame button:hover { outline: 2px solid var(--accent); outline-offset: -2px; }
#memory { display: block; width: 100%; height: 220px; }
#memory path { fill: var(--accent); fill-opacity: 0.2; stroke: var(--accent); }
#memory line { stroke: var(--line); }
#memory circle { fill: var(--alarm); }
#memory text { fill: var(--faint); font-size: 11px; }
#conventions { max-height: 320px; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th, td { padding: 3px 8px; border-bottom: 1px solid var(--line); text-align: left; }
td:first-child { overflow-wrap: anywhere; min-width: 120px; }
th button { padding: 0; border: 0; }
th[aria-sort=ascending] button::after { content: " \2191"; }
th[aria-sort=descending] button::after { content: " \2193"; }
.number { text-align: right; white-space: nowrap; }
)css";

}  // namespace flopwise::detail
