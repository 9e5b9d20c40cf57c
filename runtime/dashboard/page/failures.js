import { byId, get, make, quiet, showList } from "./dom.js";
import { clock } from "./format.js";

function build(failure) {
  const text = make("pre", {});
  const where = quiet(`${clock(failure.time)} · ${failure.key} on ${failure.worker}`);
  where.classList.add("cut");
  const summary = make("summary", { className: "cut" }, make("code", { className: "bad" }, failure.exception), where);
  async function ontoggle() {
    if (text.textContent) return;
    try {
      const { traceback, exception } = await (await get(`failure?id=${failure.id}`)).json();
      text.textContent = traceback + exception;
    } catch (error) {
      text.textContent = error.message;
    }
  }
  return make("details", { ontoggle }, summary, text);
}

export function showFailures({ failures }) {
  showList(byId("failures"), (failures ?? []).toReversed(), build, { empty: "None." });
  byId("failures-note").textContent = failures?.length ? "the latest few of each group" : "";
}
