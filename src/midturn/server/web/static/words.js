// Values as a person reads them.

export const KEYS = ["agent", "model", "effort", "permission"];

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
];
const HIDDEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const amount = (count) => compact.format(count).replace("K", "k");
export const spaced = (name) => name.replaceAll("_", " ");
export const capital = (text) =>
  text.replace(/^[a-z](?=[a-z]*(?: |$))/, (first) => first.toUpperCase());
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const dollars = (cost) => `$${cost.toFixed(cost > 0 && cost < 0.01 ? 4 : 2)}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const titleOf = (status) => status.name || status.title || "New session";

export function ago(time) {
  const seconds = Date.now() / 1000 - time;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
  return unit ? `${Math.floor(seconds / size)}${unit}` : "now";
}

export function valueText(key, value) {
  if (value == null) return { tools: "all", model: "default" }[key] ?? "none";
  if (Array.isArray(value)) return value.join(", ") || "none";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export const changesText = (changes) =>
  Object.entries(changes)
    .map(
      ([key, { previous, value }]) =>
        `${key} ${valueText(key, previous)} → ${valueText(key, value)}`,
    )
    .join(", ");

/** Who serves a step, from a config or a reply. */
export const serverText = ({ agent, model }) =>
  dotted((agent !== "native" || !model) && agent, model);

/** Spells out the characters that could hide or reorder part of a command or a diff. */
export const visible = (text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(
      HIDDEN,
      (mark) => `‹${mark.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}›`,
    );
