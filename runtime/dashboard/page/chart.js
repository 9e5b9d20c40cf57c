import { byId } from "./dom.js";
import { clock, colour } from "./format.js";

const font = "11px system-ui, sans-serif";

export const axis = (settings) => ({
  font, stroke: () => colour("quiet"), grid: { stroke: () => colour("line"), width: 1 }, ticks: { show: false }, gap: 2, ...settings,
});

function timeLabels(chart, times, _, __, step) {
  const fraction = (time) => (step < 1 ? (time % 1).toFixed(step < 0.1 ? 3 : 1).slice(1) : "");
  // The last would be cut off if it were near the edge.
  const fits = (time) => ((chart.scales.x.max - time) / (chart.scales.x.max - chart.scales.x.min)) * chart.width > 28;
  return times.map((time) => (fits(time) ? clock(time) + fraction(time) : ""));
}

// A chart over time that follows the width of its parent. describe gives the text for a point under the pointer.
export function timeChart(parent, { height, y, describe, hooks, ...settings }) {
  const chart = new uPlot(
    {
      width: parent.clientWidth, height, padding: [8, 8, 0, 0], legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      axes: [axis({ size: 22, space: 90, values: timeLabels }), axis(y)],
      hooks: { setCursor: [(chart) => showTip(chart, chart.cursor.left >= 0 && describe(chart))], ...hooks },
      ...settings,
    },
    [],
    parent,
  );
  const observer = new ResizeObserver(() => parent.clientWidth && chart.setSize({ width: parent.clientWidth, height }));
  observer.observe(parent);
  chart.hooks.destroy = [() => observer.disconnect()];
  return chart;
}

let tipOwner;

function showTip(chart, text) {
  if (!text && tipOwner !== chart) return;
  const tip = byId("tip");
  [tipOwner, tip.hidden, tip.textContent] = [chart, !text, text || ""];
  const { left, top } = chart.over.getBoundingClientRect();
  tip.style.left = `${Math.min(left + chart.cursor.left + 14, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${top + chart.cursor.top + 14}px`;
}

export const area = (tone, settings) => ({
  stroke: () => colour(tone), fill: () => `${colour(tone)}30`, width: 1.5, points: { show: false }, ...settings,
});

export const bound = (settings) => ({ stroke: () => colour("text"), dash: [4, 4], width: 1, points: { show: false }, ...settings });

export const fromZero = { y: { range: (_, __, most) => [0, Math.max(1, most ?? 0) * 1.1] } };

export const columns = (points, ...fields) => fields.map((field) => points.map(field));
