// The scrolling conversation: it keeps to the end while the reader is there, and loads earlier parts.

import { button, errorLine, fill, guarded, h } from "./dom.js";
import { Transcript } from "./transcript.js";

const NEAR_END_PX = 40;

export class Conversation {
  #live = new Transcript();
  #parts = h("div.parts");
  #following = true;
  #earlier;
  #latest = button(".latest", "Jump to latest", () => this.toEnd(), { hidden: true });

  constructor(loadEarlier) {
    const error = errorLine();
    this.#earlier = button(".earlier", "Show earlier", guarded(error, loadEarlier), {
      hidden: true,
    });
    const column = h("div.column", this.#earlier, error, this.#parts);
    const attributes = {
      role: "log",
      "aria-live": "off",
      "aria-label": "Conversation",
      tabindex: 0,
    };
    this.node = h("div.conversation", attributes, column, this.#latest);

    let top = 0;
    this.node.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.node;
      if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#follow(true);
      else if (scrollTop < top) this.#follow(false);
      top = scrollTop;
    });
    const observer = new ResizeObserver(() => this.#following && this.toEnd());
    observer.observe(column);
    observer.observe(this.node);
  }

  show({ items, next }) {
    this.#live = new Transcript();
    for (const event of items) this.#live.take(event);
    fill(this.#parts, this.#live.node);
    this.#earlier.hidden = !next;
    this.toEnd();
  }

  prepend({ items, next }) {
    const part = new Transcript();
    for (const event of items) part.take(event);
    part.dropUnfinished();
    const fromEnd = this.node.scrollHeight - this.node.scrollTop;
    this.#parts.prepend(part.node);
    if (!next) this.node.focus();
    this.#earlier.hidden = !next;
    this.node.scrollTop = this.node.scrollHeight - fromEnd;
  }

  take(event) {
    this.#live.take(event);
  }

  toEnd() {
    this.#follow(true);
    this.node.scrollTop = this.node.scrollHeight;
  }

  reveal(entryId) {
    const reply = document.getElementById(`entry-${entryId}`);
    if (!reply) return;
    reply.tabIndex = -1;
    reply.scrollIntoView({ block: "center" });
    reply.focus({ preventScroll: true });
  }

  #follow(following) {
    this.#following = this.#latest.hidden = following;
  }
}
