import { byId, get, make, showList } from "./dom.js";
import { showFailures } from "./failures.js";
import { bytes, whole } from "./format.js";
import { showReplicas } from "./logs.js";
import { showPools } from "./pools.js";
import { showProblems } from "./problems.js";
import { showProgress } from "./progress.js";
import { showStream, streamQuery, whenWindowChanges } from "./stream.js";
import { showWorkers } from "./workers.js";

function showHeader(view) {
  const problems = view.problems?.length;
  document.title = `${problems ? `(${problems}) ` : ""}${view.cluster} · Dask`;
  byId("cluster").textContent = view.cluster;
  byId("about").textContent = `${view.address} · Dask ${view.versions.dask} · Python ${view.versions.python}`;
  byId("dask").hidden = !view.dask_pages;
  const totals = {
    Workers: whole(view.workers), Threads: whole(view.threads), Memory: bytes(view.memory_bytes),
    "Tasks on workers": whole(view.running_tasks), "Tasks queued": whole(view.waiting_tasks), Clients: whole(view.clients),
  };
  const build = ([name, value]) => make("div", {}, make("dt", { className: "quiet" }, name), make("dd", {}, value));
  showList(byId("totals"), Object.entries(totals), build);
}

const parts = [showHeader, showProblems, showProgress, showStream, showWorkers, showPools, showFailures, showReplicas];

async function refresh() {
  const outage = byId("outage");
  let view;
  try {
    view = await (await get(`view?${streamQuery}`)).json();
  } catch (error) {
    // Any other error is the browser's, and says little.
    outage.textContent = error.name === "Error" ? error.message : "daskctl does not answer. If it has ended, run daskctl dashboard for a new link.";
  }
  outage.hidden = Boolean(view);
  if (!view) return;
  const start = performance.now();
  for (const show of parts) show(view);
  // The charts draw in microtasks.
  await Promise.resolve();
  performance.clearMeasures();
  performance.measure("show", { start });
}

for (;;) {
  const due = new Promise((resolve) => {
    // While the head is out of reach, each try is a call to the backend.
    setTimeout(resolve, byId("outage").hidden ? 500 : 5000);
    whenWindowChanges(resolve);
  });
  if (!document.hidden) await refresh().catch(reportError);
  await due;
}
