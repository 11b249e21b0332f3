// At a glance: what runs now, what was requested, and when the two will meet.

import { button, fill, h } from "./dom.js";
import { KEYS, amount, capital, dollars, dotted, titleOf, valueText } from "./words.js";

const PHASES = { turn: "working", compacting: "summarizing", navigating: "moving" };

export const stateOf = ({ approvals, phase }) =>
  approvals.length ? "waiting" : (PHASES[phase] ?? phase);

export class Header {
  #title = h("h1", { dir: "auto" });
  #folder = h("span.folder");
  #state = h("span.state");
  #totals = h("span.totals");
  #settings;

  constructor(pick, leading, trailing) {
    this.#settings = KEYS.map((key) =>
      button(".setting", null, () => pick(key), { "aria-haspopup": "dialog", "data-key": key }),
    );
    this.node = h(
      "header.head",
      h("div.bar", leading, this.#title, this.#state, this.#folder, this.#totals, trailing),
      h("div.settings", { role: "group", "aria-label": "Config" }, this.#settings),
    );
  }

  show(status) {
    const { context_tokens: used, context_window: size, cwd, cost } = status;
    const context = used && (size ? `${Math.round((100 * used) / size)}%` : amount(used));
    fill(this.#title, titleOf(status));
    fill(this.#folder, folderOf(status)).title = cwd;
    fill(this.#state, stateOf(status)).dataset.state = stateOf(status);
    fill(this.#totals, dotted(context && `${context} context`, cost && dollars(cost)));
    for (const node of this.#settings) {
      const { key } = node.dataset;
      const { now, next, when, note } = transition(status, key);
      node.classList.toggle("changing", Boolean(when));
      fill(
        node,
        h("span.label", capital(key), " ", h("span.when", when ?? note), " "),
        h("span.value", h("span.now", now), when && [" ", h("span.next", `→ ${next}`)]),
      );
    }
  }
}

export const folderOf = ({ cwd }) => cwd.split("/").at(-1) || cwd;

function transition({ config, effective, in_flight, pending }, key) {
  // The permission is read again at each tool call, whatever the open request began with.
  const running = (key !== "permission" && in_flight) || effective;
  const [now, next, wanted] = [running, effective, config].map((each) => valueText(key, each[key]));
  if (pending.some(({ until, values }) => until === "next_turn" && key in (values ?? {}))) {
    return { now, next: wanted, when: "next turn" };
  }
  if (now !== next) return { now, next, when: "next request" };
  const clamped = config[key] != null && effective[key] != null && wanted !== now;
  return { now, note: clamped && `${wanted} requested` };
}
