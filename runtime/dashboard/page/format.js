export const whole = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

const figures = (n) => Number(n.toPrecision(n < 1000 ? 3 : 4));

export function bytes(n) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${figures(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function duration(seconds) {
  const units = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? units.at(-1);
  return `${figures(seconds / size)} ${unit}`;
}

// Takes seconds since 1970, or a date in text.
export const clock = (time) => new Date(typeof time === "number" ? time * 1000 : time).toLocaleTimeString("en-GB");

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// No red is among them, since that stands for transfers.
const palette = ["#3d7fe0", "#2fa37c", "#e8a33d", "#8b6bd9", "#2bb3c9", "#9bb53a", "#d873b5", "#5a67b8", "#b0814f", "#6cc5a0", "#7f93ad", "#d4c04a"];
const given = new Map();

export function kindColour(kind) {
  if (!given.has(kind)) given.set(kind, palette[given.size % palette.length]);
  return given.get(kind);
}
