// Turns a run of events, stored or live, into the conversation.

import { contentOf } from "./blocks.js";
import { add, h } from "./dom.js";
import { remarkOn } from "./remarks.js";
import { Reply, bylineOf } from "./reply.js";
import { Tool } from "./tool.js";

export class Transcript {
  node = h("div.transcript");
  #config = null; // of the latest step
  #byline = null; // of the latest reply, since the user last spoke
  #awaited = null; // holds the place of a reply that has not begun
  #replies = new Map(); // still streaming, by message id
  #tools = new Map(); // without a result, by call id
  #asked = new Map(); // those that wait for an approval, by its id

  take(event) {
    switch (event.type) {
      case "step_start":
        this.#config = event.config;
        return this.#await();
      case "text_delta":
      case "thinking_delta":
        return this.#reply(event.id).write(event);
      case "tool_delta":
        return this.#tools.get(event.id)?.write(event.text);
      case "approval_requested":
        this.#asked.set(event.id, this.#tool(event.call));
        return this.#tool(event.call).begin("waiting", event.call, event.action.summary);
      case "approval_resolved":
        if (!event.allowed && event.by !== "withdrawal") this.#asked.get(event.id)?.deny();
        return this.#asked.delete(event.id);
      case "tool_start":
        return this.#tool(event.call).begin("running", event.call, event.summary);
      case "tool_end":
        return this.#tools.get(event.call_id)?.end(event.is_error);
      case "message_end":
        return this.#message(event);
      case "entry_added":
        return this.#remark(event.entry.type, event.entry);
      case "config_effective":
        return this.#remark(event.type, event, this.#awaited?.node);
      case "retry":
        this.dropUnfinished();
        this.#remark(event.type, event);
        return this.#await();
      case "turn_end":
        this.dropUnfinished();
        this.#tools.clear();
        return this.#remark(event.type, event);
      default:
        return this.#remark(event.type, event);
    }
  }

  /** Text that was streamed and never stored is not part of the conversation. */
  dropUnfinished() {
    for (const reply of [this.#awaited, ...this.#replies.values()]) reply?.node.remove();
    this.#replies.clear();
    this.#awaited = null;
  }

  #remark(type, subject, before = null) {
    const node = remarkOn(type, subject);
    if (node) this.node.insertBefore(node, before);
  }

  #await() {
    this.#awaited ??= new Reply();
    if (this.#config) this.#awaited.sign(this.#config, this.#byline);
    add(this.node, this.#awaited.node);
  }

  #reply(id) {
    if (!this.#replies.has(id)) {
      if (!this.#awaited) this.#await();
      this.#replies.set(id, this.#awaited);
      this.#awaited = null;
    }
    return this.#replies.get(id);
  }

  /** An outside agent may start a call before the reply that holds it is in the tree. */
  #tool(call) {
    if (!this.#tools.has(call.id)) {
      const tool = new Tool(call);
      this.#tools.set(call.id, tool);
      add(this.node, tool.node);
    }
    return this.#tools.get(call.id);
  }

  #message({ id, message }) {
    if (message.role === "assistant") {
      const reply = this.#reply(id);
      this.#replies.delete(id);
      reply.node.id = `entry-${id}`;
      reply.sign(message, this.#byline);
      reply.finish(message, (call) => this.#tool(call));
      this.#byline = bylineOf(message);
    } else if (message.role === "tool_result") {
      this.#tool({ id: message.call_id, name: message.name, arguments: {} }).finish(message);
      this.#tools.delete(message.call_id);
    } else if (message.role === "user") {
      const content = contentOf(message.content, (text) => h("p", text));
      add(this.node, h("article.prompt", { "aria-label": "You" }, content));
      this.#byline = null;
      if (this.#awaited) this.#await();
    } else {
      this.#remark("custom_message", message);
    }
  }
}
