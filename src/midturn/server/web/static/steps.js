// The timeline's data: the steps, and where each change was requested and took effect.

import { bylineOf } from "./reply.js";

export class Steps {
  /** Each has `agent`, `model`, `effort`, `opensTurn`, and once answered `id` and `usage`. */
  steps = [];
  /** `asked` counts the steps begun by then, `during` says the last still ran, `from` is a step's index. */
  changes = [];
  running = false; // the last step has not reached its save point
  #opensTurn = false;
  #awaited = [];
  #heard = new Set(); // revisions

  take(event) {
    switch (event.type) {
      case "step_start":
        this.running = true;
        // A request that is made again, and to the same model, is the same step.
        if (!this.#unanswered || bylineOf(this.#unanswered) !== bylineOf(event.config))
          this.#begin(event.config);
        break;
      case "message_end":
        this.#message(event);
        break;
      case "save_point":
      case "turn_end":
        this.running = false;
        break;
      case "config_changed":
        this.#heard.add(event.revision);
        this.#request(event);
        break;
      case "config_effective":
        this.#settle((change) => change.revision === event.revision);
        break;
      case "entry_added":
        this.#entry(event.entry);
    }
  }

  get #unanswered() {
    const last = this.steps.at(-1);
    return last && !last.id && !this.#opensTurn ? last : null;
  }

  #begin({ agent, model, effort }) {
    const step = { agent, model, effort, opensTurn: this.#opensTurn };
    this.steps.push(step);
    this.#opensTurn = false;
    this.#settle((change) => change.copied);
    return step;
  }

  #message({ id, message }) {
    if (message.role === "user" && !this.running) this.#opensTurn = true;
    if (message.role !== "assistant") return;
    const { agent, model, effort, usage, stop } = message;
    Object.assign(this.#unanswered ?? this.#begin(message), {
      id,
      agent,
      model,
      effort,
      usage,
      stop,
    });
  }

  #request({ revision, source, changes }, copied = false) {
    for (const earlier of this.#awaited) {
      earlier.keys = earlier.keys.filter((key) => !(key in changes));
      earlier.replaced = !earlier.keys.length;
    }
    const [asked, during, keys] = [this.steps.length, this.running, Object.keys(changes)];
    const change = { revision, source, changes, keys, asked, during, copied };
    this.changes.push(change);
    this.#awaited = [...this.#awaited.filter(({ replaced }) => !replaced), change];
  }

  /** A fork or an import has the config entries of its history, but not their events. */
  #entry(entry) {
    if (entry.type !== "config" || !Object.keys(entry.changes).length) return;
    if (!this.#heard.has(entry.revision)) this.#request(entry, true);
  }

  #settle(isNow) {
    for (const change of this.#awaited.filter(isNow)) change.from = this.steps.length - 1;
    this.#awaited = this.#awaited.filter((change) => !isNow(change));
  }
}
