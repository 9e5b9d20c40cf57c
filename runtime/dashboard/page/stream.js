import { timeChart } from "./chart.js";
import { byId } from "./dom.js";
import { colour, count, duration, kindColour, whole } from "./format.js";

let view = { from: 0, to: 1, kinds: [], rows: [] };

// The part of the stream to ask for.
export let streamQuery = "";
let changed = () => {};
export const whenWindowChanges = (listener) => (changed = listener);

const spanColour = (row, kind) => (row.moves ? colour(kind === "transfer" ? "red" : "quiet") : kindColour(kind));

// Rows of moves are half as high as those of threads. Returns the top of each, and the bottom of the last, from 0 to 1.
function layout() {
  const tops = [0];
  for (const row of view.rows) tops.push(tops.at(-1) + (row.moves ? 0.5 : 1));
  return tops.map((top) => top / Math.max(tops.at(-1), 4));
}

function draw({ ctx, bbox }) {
  const perMicrosecond = bbox.width / (view.to - view.from) / 1e6;
  const tops = layout().map((top) => Math.round(bbox.top + top * bbox.height));
  const failedColour = colour("text");
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  view.rows.forEach((row, r) => {
    const space = tops[r + 1] - tops[r];
    const height = Math.max(1, space - Math.floor(space / 6));
    const colours = [];
    row.start.forEach((start, i) => {
      const length = row.stop[i] - start;
      const width = length * perMicrosecond;
      ctx.fillStyle = colours[row.kind[i]] ??= spanColour(row, view.kinds[row.kind[i]]);
      // A span of several tasks is as strong as they kept it busy.
      ctx.globalAlpha = 0.35 + 0.65 * Math.min(1, row.busy[i] / length || 1);
      ctx.fillRect(bbox.left + start * perMicrosecond, tops[r], width > 4 && row.count[i] === 1 ? width - 1 : Math.max(1, width), height);
    });
    Object.assign(ctx, { globalAlpha: 1, fillStyle: failedColour });
    for (const i of row.failed ?? []) {
      ctx.fillRect(bbox.left + row.start[i] * perMicrosecond - 1, tops[r], Math.max(3, (row.stop[i] - row.start[i]) * perMicrosecond), height);
    }
  });
  ctx.restore();

  ctx.save();
  Object.assign(ctx, { font: `${11 * devicePixelRatio}px system-ui, sans-serif`, fillStyle: colour("quiet"), textAlign: "left", textBaseline: "top" });
  let free = 0;
  view.rows.forEach((row, r) => {
    if (row.worker === view.rows[r - 1]?.worker || tops[r] < free) return;
    ctx.fillText(row.worker.length > 17 ? `…${row.worker.slice(-16)}` : row.worker, 0, tops[r], bbox.left - 4);
    free = tops[r] + 13 * devicePixelRatio;
  });
  ctx.restore();
}

function describe(chart) {
  const place = chart.cursor.top / chart.over.clientHeight;
  const row = view.rows[layout().findLastIndex((top) => top <= place)];
  const at = (left) => (chart.posToVal(left, "x") - view.from) * 1e6;
  const [early, late] = [at(chart.cursor.left - 2), at(chart.cursor.left + 2)];
  const i = row?.start.findLastIndex((start, i) => start <= late && row.stop[i] >= early) ?? -1;
  if (i < 0) return "";
  const [kind, runs, took] = [view.kinds[row.kind[i]], row.count[i], duration(row.busy[i] / 1e6)];
  return `${runs === 1 ? kind : `${count(runs, row.moves ? "move" : "task")}, most of the time in ${kind}`}\n${took} on ${row.worker}${row.failed?.includes(i) ? "\nwith a failure" : ""}`;
}

function choose(query, button) {
  streamQuery = query;
  for (const other of byId("windows").children) other.setAttribute("aria-pressed", other === button);
  changed();
}

function zoom(chart) {
  const { left, width } = chart.select;
  if (width < 3) return;
  chart.setSelect({ width: 0, height: 0 }, false);
  choose(new URLSearchParams({ from: chart.posToVal(left, "x"), to: chart.posToVal(left + width, "x") }).toString());
}

const chart = timeChart(byId("stream"), {
  height: 300, describe, series: [{}, {}],
  y: { size: 112, grid: { show: false }, values: () => [] },
  scales: { y: { range: [0, 1] } },
  cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false } },
  hooks: { draw: [draw], setSelect: [zoom] },
});

for (const button of byId("windows").children) button.onclick = () => choose(`seconds=${button.dataset.seconds}`, button);
chart.over.ondblclick = () => byId("windows").firstElementChild.click();

export function showStream({ stream }) {
  view = { ...stream, rows: stream.rows ?? [] };
  chart.setData([[view.from, view.to], [null, null]]);
  const tasks = view.rows.flatMap((row) => (row.moves ? [] : row.count)).reduce((sum, n) => sum + n, 0);
  const sample = view.hidden ? `, in ${view.rows.length} of ${whole(view.rows.length + view.hidden)} rows` : "";
  byId("stream-note").textContent = tasks
    ? `${count(tasks, "task")} in ${duration(view.to - view.from)}${sample} · drag to zoom`
    : "No task has ended in this time";
}
