// One reply of the model: streamed first, then made to match what was stored.

import { fold } from "./blocks.js";
import { add, arrange, fill, h } from "./dom.js";
import { Markdown, markdown } from "./markdown.js";
import { hueOf } from "./palette.js";
import { dotted, serverText } from "./words.js";

const STOPS = {
  length: "Cut off at the output limit",
  refusal: "The model declined to go on",
  aborted: "Interrupted",
  error: "The request failed",
};

export const bylineOf = (server) => dotted(serverText(server), server.effort);

export class Reply {
  #byline = h("header.byline");
  #body = h("div.content");
  #texts = new Map();
  node = h("article.reply.open", this.#byline, this.#body);

  /** The byline is left out when it would repeat `previous`. */
  sign(server, previous) {
    this.node.dataset.hue = hueOf(server);
    fill(this.#byline, bylineOf(server) !== previous && bylineOf(server));
  }

  /** After a reconnection a delta holds the text so far, of which only the rest is new. */
  write({ type, offset, text }) {
    const stream = this.#texts.get(type) ?? this.#begin(type);
    const points = Array.from(text);
    const fresh = points.slice(Math.max(stream.seen - offset, 0)).join("");
    stream.drawing.write(fresh);
    stream.text += fresh;
    stream.seen = Math.max(stream.seen, offset + points.length);
  }

  finish(message, toolOf) {
    const reading = Boolean(this.#body.querySelector(".thinking[open]"));
    const draw = (block) => {
      if (block.type === "tool_call") return toolOf(block).node;
      if (!block.text) return null;
      if (block.type === "text") return this.#streamed(block.text) ?? markdown(block.text);
      return Object.assign(
        fold(".thinking", "Thought", () => markdown(block.text)),
        { open: reading },
      );
    };
    const blocks = message.content.map(draw);
    const stop = STOPS[message.stop] ?? (!blocks.some(Boolean) && "The reply is empty");
    arrange(this.#body, [...blocks, stop && h("p.stop", dotted(stop, message.error))]);
    this.node.classList.remove("open");
    this.#texts.clear();
  }

  /** What is drawn already, if it is just this text: the reader keeps their place and selection. */
  #streamed(text) {
    const stream = this.#texts.get("text_delta");
    if (stream?.text !== text) return null;
    this.#texts.delete("text_delta");
    stream.drawing.write("\n");
    return stream.drawing.node;
  }

  #begin(type) {
    const stream = { drawing: new Markdown(), text: "", seen: 0 };
    const { node } = stream.drawing;
    if (type === "text_delta") add(this.#body, node);
    else this.#body.prepend(fold(".thinking", "Thinking", () => node));
    this.#texts.set(type, stream);
    return stream;
  }
}
