// Markdown within one line. Raw HTML stays text, and an image becomes a link to it.

import { h } from "./dom.js";

const MAX_DEPTH = 4;

// Every span has a longest length, so that marks that never close cost linear time.
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.{1,500}?)(?<!`)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,2000})\)/,
    /(?<address>https?:\/\/[^\s<>`"]{0,2000}[^\s<>`".,;:!?'*)\]])/,
    /\*\*(?<strong>\S.{0,500}?)(?<!\s)\*\*(?!\*)/,
    /~~(?<del>\S.{0,500}?)(?<!\s)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_].{0,300}?)(?<![\s*_])\k<mark>(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

export function inline(text, depth = 0) {
  if (depth > MAX_DEPTH) return [text];
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(SPAN)) {
    nodes.push(text.slice(done, match.index), nodeOf(match, depth + 1));
    done = match.index + match[0].length;
  }
  nodes.push(text.slice(done));
  return nodes;
}

function nodeOf({ 0: source, groups }, depth) {
  const { escaped, code, label, target, address } = groups;
  if (escaped) return escaped;
  if (code) return h("code", code);
  if (address) return link(address, address) ?? source;
  if (target) {
    const shown = inline(label || target, MAX_DEPTH);
    const isPath = /[./]/.test(target); // agents link to files, which a page cannot open
    return link(target, shown) ?? (isPath ? h("span.path", { title: target }, shown) : source);
  }
  const tag = ["strong", "del", "em"].find((name) => groups[name]);
  return h(tag, inline(groups[tag], depth));
}

function link(href, label) {
  if (!/^https?:\/\//i.test(href) || !URL.canParse(href)) return null;
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}
