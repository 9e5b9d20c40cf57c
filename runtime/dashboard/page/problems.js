import { byId, make, quiet, showList } from "./dom.js";
import { clock } from "./format.js";
import { logLink } from "./logs.js";

const severities = ["error", "warning", "waiting"];

function build(p) {
  return make(
    "div", { className: `problem ${p.severity}` },
    make("p", {}, make("strong", {}, p.code), p.pool && ` in pool ${p.pool}`, p.since && quiet(` ${clock(p.since)} `), p.replica && logLink(p.replica, "log")),
    make("p", {}, `${p.message.replace(/\.$/, "")}. `, p.mend),
    p.log_tail && make("details", {}, make("summary", {}, "Log tail"), make("pre", {}, p.log_tail)),
  );
}

export function showProblems({ problems, incidents }) {
  const worstFirst = (problems ?? []).toSorted((a, b) => severities.indexOf(a.severity) - severities.indexOf(b.severity));
  showList(byId("problems"), worstFirst, build);
  showList(byId("incidents"), (incidents ?? []).toReversed(), build, { empty: "None." });
}
