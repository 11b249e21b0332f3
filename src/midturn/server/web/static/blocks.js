// Parts of a message: text, images, diffs and folds.

import { add, h } from "./dom.js";
import { visible } from "./words.js";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function image({ media_type, data }) {
  if (!IMAGE_TYPES.includes(media_type)) return h("p.quiet", `An image (${media_type})`);
  return h("img.picture", { src: `data:${media_type};base64,${data}`, alt: "An attached image" });
}

export const preformatted = (text) => h("pre.output", { tabindex: 0 }, visible(text));

export const contentOf = (blocks, draw) =>
  blocks.map((block) => (block.type === "image" ? image(block) : block.text && draw(block.text)));

/** A fold whose body is built when it first opens. */
export function fold(spec, summary, body) {
  const node = h(`details.fold${spec}`, h("summary", summary));
  node.addEventListener("toggle", () => add(node, body()), { once: true });
  return node;
}

/** Runs of lines of one kind, each as `{kind, lines}`. */
function runsOf(diff) {
  const runs = [];
  const lines = visible(diff).replace(/\n$/, "").split("\n");
  const opensFile = (at) =>
    lines[at]?.startsWith("--- ") &&
    lines[at + 1]?.startsWith("+++ ") &&
    lines[at + 2]?.startsWith("@@");
  for (const [at, line] of lines.entries()) {
    const marked = { "+": "added", "-": "removed", "@": "meta" }[line[0]] ?? "context";
    const kind = opensFile(at) || opensFile(at - 1) ? "meta" : marked;
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, lines: [] });
    runs.at(-1).lines.push(line);
  }
  return runs;
}

export const diffView = (diff) =>
  h(
    "pre.diff",
    { tabindex: 0 },
    runsOf(diff).map(({ kind, lines }) => h(`div.${kind}`, lines.join("\n"))),
  );

export function diffCounts(diff) {
  const counts = { added: 0, removed: 0, meta: 0, context: 0 };
  for (const { kind, lines } of runsOf(diff)) counts[kind] += lines.length;
  return [h("span.added", `+${counts.added}`), " ", h("span.removed", `−${counts.removed}`)];
}
