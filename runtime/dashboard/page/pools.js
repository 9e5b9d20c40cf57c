import { area, bound, columns, fromZero, timeChart } from "./chart.js";
import { byId, make, quiet, row, showList, table } from "./dom.js";
import { clock, whole } from "./format.js";

// From the bottom of the stack.
const tones = { ready: "green", draining: "violet", starting: "blue", pending: "amber" };
const states = Object.keys(tones);
const steps = { paths: uPlot.paths.stepped({ align: 1 }) };
const cards = new Map();
const decisions = table(byId("decisions"), ["Time", "Pool", "Action", "Reason"]);

const words = (size) => ["wanted", ...states].map((state) => `${whole(size[state])} ${state}`);

function newCard(name) {
  const card = { note: quiet(), keys: make("p", { className: "keys" }), plot: make("div", {}) };
  cards.set(name, card);
  return make("div", { className: "pool" }, make("h3", {}, name, card.note), card.keys, card.plot);
}

function newChart(card) {
  return timeChart(card.plot, {
    height: 110, scales: fromZero,
    y: { size: 36, space: 22, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000] },
    series: [{}, ...states.toReversed().map((state) => area(tones[state], steps)), bound(steps)],
    bands: states.slice(1).map((_, i) => ({ series: [i + 1, i + 2] })),
    describe(chart) {
      const time = chart.posToVal(chart.cursor.left, "x");
      const size = card.sizes.findLast((size) => size.time <= time);
      return size && [clock(time), ...words(size)].join("\n");
    },
  });
}

function update(card, pool, now) {
  const present = pool.sizes.at(-1);
  card.sizes = [...pool.sizes, { ...present, time: now }];
  card.note.textContent = `${pool.sizing} · ${pool.replica_hours.toFixed(2)} replica-hours`;
  const swatch = (state) => make("i", { style: { background: `var(--${tones[state] ?? "text"})` } });
  showList(card.keys, words(present), (text) => make("span", {}, swatch(text.split(" ")[1]), text));
  const stacked = states.map((_, top) => (size) => states.slice(0, top + 1).reduce((sum, state) => sum + size[state], 0));
  card.chart ??= newChart(card);
  card.chart.setData(columns(card.sizes, (size) => size.time, ...stacked.toReversed(), (size) => size.wanted));
}

export function showPools(view) {
  const pools = view.pools ?? [];
  const names = pools.map((pool) => pool.name);
  showList(byId("pools"), names, newCard, { empty: "There is no pool." });
  for (const pool of pools) update(cards.get(pool.name), pool, view.now);
  for (const [name, card] of cards) {
    if (names.includes(name)) continue;
    card.chart.destroy();
    cards.delete(name);
  }
  const build = (d) => row(quiet(clock(d.time)), d.pool, make("span", { title: d.replica ?? "" }, d.action), d.reason);
  showList(decisions, (view.decisions ?? []).toReversed(), build);
}
