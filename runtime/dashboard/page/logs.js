import { byId, get, make, showList } from "./dom.js";

const [replica, filter, log] = ["log-replica", "log-filter", "log"].map(byId);
let text = "";
let inView = false;
let reading = false;

function show() {
  const wanted = filter.value.toLowerCase();
  const lines = text.split("\n").filter((line) => line.toLowerCase().includes(wanted)).join("\n");
  if (lines === log.textContent) return;
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
  log.textContent = lines;
  if (atEnd) log.scrollTop = log.scrollHeight;
}

// daskctl reads these from the backend, so they are there with the head dead too.
async function read() {
  if (reading) return;
  const name = replica.value.trim();
  reading = true;
  text = await get(`logs?${new URLSearchParams({ replica: name })}`).then((response) => response.text(), (error) => error.message);
  reading = false;
  if (name === replica.value.trim()) show();
  else read();
}

export function logLink(name, label) {
  function onclick() {
    replica.value = name;
    byId("logs").scrollIntoView();
    read();
  }
  return make("button", { className: "link", title: `The log of ${name}`, onclick }, label);
}

export const showReplicas = ({ replicas }) => showList(byId("replicas"), replicas ?? [], (value) => make("option", { value }));

replica.onchange = read;
filter.oninput = show;
// A read is a call to the backend, so there is none while nobody looks.
new IntersectionObserver((entries) => (inView = entries.at(-1).isIntersecting) && read()).observe(log);
setInterval(() => inView && !document.hidden && read(), 3000);
