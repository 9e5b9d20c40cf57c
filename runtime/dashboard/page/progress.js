import { bar, byId, make, quiet, showList } from "./dom.js";
import { count, duration, kindColour, whole } from "./format.js";

const total = (p) => p.done + p.failed + p.running + p.queued + p.waiting;

function build(p) {
  const tone = kindColour(p.name);
  const counts = { "in memory": p.held, failed: p.failed, "on workers": p.running, queued: p.queued, "waiting for inputs": p.waiting };
  const title = [p.name, ...Object.entries(counts).map(([state, n]) => `${whole(n)} ${state}`)].join("\n");
  return make(
    "div", { title },
    make(
      "p", {},
      make("span", { className: "cut" }, p.name, p.seconds > 0 && p.done > 0 && quiet(` ${duration(p.seconds / p.done)} each`)),
      make("span", {}, p.failed > 0 && make("span", { className: "bad" }, `${whole(p.failed)} failed · `), `${whole(p.done)} / ${whole(total(p))}`),
    ),
    bar(total(p), [p.done - p.held, tone, 0.7], [p.held, tone], [p.failed, "var(--red)"], [p.running, "var(--quiet)", 0.45]),
  );
}

export function showProgress({ progress, hidden_kinds }) {
  const bars = progress ?? [];
  const sum = (field) => bars.reduce((sum, p) => sum + field(p), 0);
  showList(byId("progress"), bars, build, { empty: "No work yet." });
  const more = hidden_kinds ? `, and ${count(hidden_kinds, "more group")}` : "";
  byId("progress-note").textContent = bars.length ? `${whole(sum((p) => p.done))} of ${count(sum(total), "task")} done${more}` : "";
}
