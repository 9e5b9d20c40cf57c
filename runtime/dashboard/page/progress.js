import { bar, byId, make, quiet, showList } from "./dom.js";
import { count, duration, kindColour, whole } from "./format.js";

function build(p) {
  const tone = kindColour(p.name);
  const counts = { "in memory": p.held, "on workers": p.running, queued: p.queued, waiting: p.waiting, "not run": p.dropped };
  const details = Object.entries(counts).flatMap(([state, n]) => (n ? `${whole(n)} ${state}` : []));
  return make(
    "div", {},
    make(
      "p", {},
      make("span", { className: "cut", title: p.name }, p.name, p.seconds > 0 && p.done > 0 && quiet(` ${duration(p.seconds / p.done)} each`)),
      make("span", {}, p.failed > 0 && make("span", { className: "bad" }, `${whole(p.failed)} failed · `), `${whole(p.done)} / ${whole(p.total)}`),
    ),
    bar(p.total, [p.done - p.held, tone, 0.7], [p.held, tone], [p.failed, "var(--red)"], [p.running, "var(--quiet)", 0.45]),
    make("div", { className: "quiet" }, details.join(" · ") || "done"),
  );
}

export function showProgress({ progress: { bars, hidden, done, total } }) {
  showList(byId("progress"), bars ?? [], build, { key: (p) => p.name, changing: true, empty: "No work yet." });
  const more = hidden ? `, with ${count(hidden, "more group")}` : "";
  byId("progress-note").textContent = total ? `${whole(done)} of ${count(total, "task")} done${more}` : "";
}
