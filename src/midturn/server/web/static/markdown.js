// Markdown that arrives in pieces. A finished line is drawn once; only the last is drawn again.

import { h } from "./dom.js";
import { inline } from "./inline.js";

const LONG_LINE = 2000; // past this, the unfinished line grows as plain text
const MAX_NESTING = 12;
const GROUP = 128; // the browser lays a whole parent out again, so none gets many more children
const isFull = (node) => Boolean(node.children[GROUP]);

const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^(#{1,6}) +/;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) /;
const QUOTE = /^ {0,3}> ?/;

export function markdown(text) {
  const drawing = new Markdown();
  drawing.write(`${text}\n`);
  return drawing.node;
}

export class Markdown {
  node = h("div.prose");
  // `frames` are the open quotes and list items, and `block` is what the last line went into.
  #state = { frames: [], block: null };
  #unfinished = "";
  #sketch = []; // the nodes of the unfinished line
  #spilled = null;

  write(text) {
    if (this.#unfinished.length > LONG_LINE && !text.includes("\n")) {
      this.#unfinished += text;
      return this.#spill(text);
    }
    this.#spilled = null;
    for (const node of this.#sketch) node.remove();
    const lines = (this.#unfinished + text).split(/\r?\n/);
    this.#unfinished = lines.pop();
    for (const line of lines) this.#state = this.#draw(line);
    this.#sketch = [];
    if (this.#unfinished) this.#draw(this.#unfinished);
  }

  #spill(text) {
    if (!this.#spilled || this.#spilled.length > LONG_LINE) {
      this.#spilled = new Text();
      this.#put(this.node, h("div", this.#spilled));
    }
    this.#spilled.appendData(text);
  }

  /** Draws a line by appending only, and gives the state after it. */
  #draw(whole) {
    this.#sketch = [];
    let { frames, block } = this.#state;
    let [depth, line] = descend(frames, whole);
    let closed = frames[depth];
    if (closed) [frames, block] = [frames.slice(0, depth), null];
    if (block?.fence) return { frames, block: this.#code(block, line) };

    const place = (node) => this.#put(frames.at(-1)?.node ?? this.node, node);
    while (frames.length < MAX_NESTING) {
      const [mark, number] = ITEM.exec(line) ?? QUOTE.exec(line) ?? [];
      if (!mark) break;
      let frame;
      if (mark.includes(">")) {
        frame = { node: place(h("blockquote")) };
      } else {
        const tag = number ? "ol" : "ul";
        const goesOn = closed?.list?.localName === tag && !isFull(closed.list);
        if (closed?.list && isFull(closed.list)) closed.list.className = "full";
        const list = goesOn ? closed.list : place(h(tag));
        const node = this.#put(list, h("li", { value: number }));
        frame = { node, list, indent: Math.min(mark.length, mark.search(/\S/) + 2), mark };
      }
      [frames, block, closed, line] = [[...frames, frame], null, null, line.slice(mark.length)];
    }
    return { frames, block: this.#leaf(line, block, place) };
  }

  #leaf(line, block, place) {
    const [, indent, fence] = FENCE.exec(line) ?? [];
    if (fence) return { fence, indent: indent.length, node: place(h("pre", { tabindex: 0 })) };
    const text = line.trim();
    if (text.startsWith("|")) return this.#row(text, block, place);
    const [mark, hashes] = HEADING.exec(text) ?? [];
    if (mark) place(h(`h${Math.min(hashes.length + 2, 6)}`, inline(text.slice(mark.length))));
    else if (RULE.test(line)) place(h("hr"));
    else if (text) {
      const paragraph = block?.paragraph ?? place(h("div.paragraph"));
      this.#put(paragraph, h("div", inline(text)));
      return { paragraph };
    }
    return null;
  }

  #code(block, line) {
    const text = line.trim();
    if (text.startsWith(block.fence) && /^(?:`+|~+)$/.test(text)) return null;
    const margin = Math.min(block.indent, line.length - line.trimStart().length);
    this.#put(block.node, h("div", line.slice(margin) || "\n"));
    return block;
  }

  #row(text, block, place) {
    if (block?.table && /^[|:\s-]+$/.test(text)) return block;
    const goesOn = block?.table && !isFull(block.table);
    if (block?.table && !goesOn) block.table.parentNode.classList.add("full");
    const table = goesOn
      ? block.table
      : place(h("div.table", { tabindex: 0 }, h("table"))).firstChild;
    const cells = text.replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
    const tag = block?.table ? "td" : "th";
    this.#put(
      table,
      h(
        "tr",
        cells.map((cell) => h(tag, inline(cell.trim()))),
      ),
    );
    return { table };
  }

  #put(parent, node) {
    if (isFull(parent)) {
      const last = parent.lastElementChild;
      const open = last.className === "group" && !isFull(last);
      parent = open ? last : parent.appendChild(h("div.group"));
    }
    parent.append(node);
    this.#sketch.push(node);
    return node;
  }
}

/** How many of the open frames a line goes on, and what is left of it inside them. */
function descend(frames, line) {
  let depth = 0;
  for (const { list, indent, mark } of frames) {
    if (list) {
      const spaces = line.search(/[^ ]/);
      if (spaces >= 0 && spaces < indent) break;
      line = line.slice(Math.min(spaces < 0 ? line.length : spaces, mark.length));
    } else {
      if (!QUOTE.test(line)) break;
      line = line.replace(QUOTE, "");
    }
    depth += 1;
  }
  return [depth, line];
}
