import { area, bound, columns, fromZero, timeChart } from "./chart.js";
import { bar, byId, quiet, row, showList, table } from "./dom.js";
import { bytes, clock, whole } from "./format.js";
import { logLink } from "./logs.js";

function usageChart(id, tone, format, y) {
  return timeChart(byId(id), {
    height: 100, scales: fromZero, series: [{}, area(tone), bound()],
    y: { size: 58, space: 24, values: (_, values) => values.map(format), ...y },
    describe: ({ data: [times, used, most], cursor: { idx } }) => idx != null && `${clock(times[idx])}\n${format(used[idx])} of ${format(most[idx])}`,
  });
}

const memory = usageChart("memory", "blue", bytes, { incrs: Array.from({ length: 56 }, (_, power) => 2 ** power) });
const cpu = usageChart("cpu", "green", (cores) => `${Number(cores.toFixed(1))}`, { size: 36 });
const body = table(byId("workers"), ["Worker", "Pool", "State", "Tasks", "CPU", "Memory", "Spilled"]);

function build(w) {
  const share = w.memory_used_bytes / (w.memory_limit_bytes || Infinity);
  // These are where Dask by default spills and pauses.
  const tone = `var(--${share > 0.8 ? "red" : share > 0.6 ? "amber" : "blue"})`;
  const used = bar(w.memory_limit_bytes, [w.managed, tone], [w.memory_used_bytes - w.managed, tone, 0.45]);
  used.title = `${bytes(w.managed)} of results, ${bytes(w.memory_used_bytes - w.managed)} unmanaged`;
  return row(
    w.replica ? logLink(w.replica, w.name) : w.name, w.pool, w.status, whole(w.tasks),
    [bar(100 * w.threads, [w.cpu, "var(--green)"]), `${Math.round(w.cpu)}%`],
    [used, bytes(w.memory_used_bytes), quiet(` of ${bytes(w.memory_limit_bytes)}`)],
    w.spilled ? bytes(w.spilled) : "",
  );
}

export function showWorkers(view) {
  const usage = view.usage ?? [];
  memory.setData(columns(usage, (u) => u.time, (u) => u.memory, (u) => u.limit));
  cpu.setData(columns(usage, (u) => u.time, (u) => u.cpu / 100, (u) => u.threads));
  showList(body, view.worker_list, build, { key: (w) => w.name, changing: true });
  const listed = view.worker_list.length;
  byId("workers-note").textContent = listed < view.workers ? `the ${listed} of ${whole(view.workers)} that are nearest to their memory limit` : "";
}
