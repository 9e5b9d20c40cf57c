import { byId, get, make, quiet, showList } from "./dom.js";
import { clock } from "./format.js";

// Those that are open stay, however many others come.
const opened = new Set();
const key = (failure) => `${failure.time} ${failure.id}`;

function build(failure) {
  const text = make("pre", {});
  const where = quiet(`${clock(failure.time)} · ${failure.key} on ${failure.worker}`);
  where.classList.add("cut");
  const summary = make("summary", { className: "cut" }, make("code", { className: "bad" }, failure.exception), where);
  async function ontoggle({ target }) {
    if (target.open) opened.add(failure);
    else opened.delete(failure);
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
  const newestFirst = [...opened, ...(failures ?? [])].sort((a, b) => b.time - a.time || b.id - a.id);
  showList(byId("failures"), newestFirst, build, { key, empty: "None." });
  byId("failures-note").textContent = failures?.length ? "the latest few of each group" : "";
}
