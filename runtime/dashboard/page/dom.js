export const byId = (id) => document.getElementById(id);

// A string among the children becomes a text node, which is all that keeps users' text from being markup.
export function make(tag, { style, ...properties }, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export const quiet = (...children) => make("span", { className: "quiet" }, ...children);

const shown = new WeakMap();

// Keeps the element of each item whose key is unchanged, and with it any selection or open details.
// Of items that are changing, it keeps the parts that are the same, so that a click is not lost.
export function showList(parent, items, build, { key = JSON.stringify, changing = false, empty = "" } = {}) {
  const before = shown.get(parent) ?? new Map();
  function element(item) {
    const old = before.get(key(item));
    if (old && changing) [...build(item).children].forEach((part, i) => part.isEqualNode(old.children[i]) || old.children[i].replaceWith(part));
    return old ?? build(item);
  }
  const after = new Map(items.map((item) => [key(item), element(item)]));
  if (!after.size && empty) after.set(null, before.get(null) ?? quiet(empty));
  for (const [name, element] of before) if (!after.has(name)) element.remove();
  let next = parent.firstChild;
  for (const element of after.values()) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  shown.set(parent, after);
}

// Returns the body of a new table.
export function table(parent, headings) {
  const body = make("tbody", {});
  const heading = make("tr", {}, ...headings.map((text) => make("th", {}, text)));
  parent.append(make("table", {}, make("thead", {}, heading), body));
  return body;
}

export const row = (...cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, ...[cell].flat())));

// Each part is [amount, colour, opacity].
export function bar(total, ...parts) {
  const width = (amount) => `${(100 * amount) / (total || 1)}%`;
  const part = ([amount, background, opacity = 1]) => make("span", { style: { width: width(amount), background, opacity } });
  return make("span", { className: "bar" }, ...parts.map(part));
}

export async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
