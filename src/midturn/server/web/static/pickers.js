// The four pickers, filled from what the daemon discovers.

import { get } from "./api.js";
import { field, fill, h } from "./dom.js";
import { KEYS, amount, capital, dotted } from "./words.js";

const EFFORTS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const PERMISSIONS = {
  "read-only": "changes nothing",
  ask: "asks before edits and commands",
  workspace: "asks only beyond the workspace",
  auto: "refuses beyond the workspace",
  full: "allows everything",
};

export class Pickers {
  selects = Object.fromEntries(KEYS.map((key) => [key, h("select", { name: key })]));
  #note = h("p.quiet", { role: "status" });
  #config;
  #models = [];
  #asked = 0;

  /** `config` is what is requested now; a key that it lacks starts at "Default". */
  constructor(config, onChange = () => {}) {
    this.#config = config;
    const fields = KEYS.map((key) => field(capital(key), this.selects[key]));
    this.node = h("div.pickers", { onchange: onChange }, fields, this.#note);
    this.selects.agent.addEventListener("change", () => this.#listModels());
    this.selects.model.addEventListener("change", () => this.#listEfforts());
    const ladder = Object.entries(PERMISSIONS).map(([name, meaning]) => [
      name,
      dotted(name, meaning),
    ]);
    this.#offer("permission", ladder);
    this.#offer("agent", []);
    this.#listModels();
    this.#listAgents();
  }

  /** The keys that differ from the config. */
  get patch() {
    const chosen = KEYS.map((key) => [key, this.selects[key].value]);
    return Object.fromEntries(
      chosen.filter(([key, value]) => value && value !== this.#current(key)),
    );
  }

  /** Another agent has models of its own, so the present one does not carry over. */
  #current(key) {
    const switched = this.selects.agent.value !== (this.#config.agent ?? "");
    return (key === "model" && switched ? null : this.#config[key]) ?? "";
  }

  /** `choices` are `[value, label]`. The current value is always among them. */
  #offer(key, choices, keep = true) {
    const [select, current] = [this.selects[key], this.#current(key)];
    const chosen = (keep && select.value) || current;
    const listed = choices.some(([value]) => value === current);
    const all = listed ? choices : [[current, current || "Default"], ...choices];
    fill(
      select,
      all.map(([value, label]) => h("option", { value }, label)),
    );
    select.value = chosen;
  }

  async #listAgents() {
    try {
      const { items } = await get("/v1/agents");
      const label = ({ name, problem }) => [name, dotted(name, problem && "not set up")];
      this.#offer("agent", items.map(label)); // choosing one that is not says how to mend it
    } catch (error) {
      fill(this.#note, error.message);
    }
  }

  async #listModels() {
    const [asked, agent] = [++this.#asked, this.selects.agent.value];
    this.#models = [];
    this.#offer("model", [], false);
    this.#listEfforts();
    if (!agent) return fill(this.#note, "Choose an agent to list its models.");
    fill(this.#note, `Asking ${agent} for its models…`);
    const list = await get("/v1/models", { agent }).catch((error) => ({ notice: error.message }));
    if (asked !== this.#asked) return;
    this.#models = list.models ?? [];
    fill(this.#note, list.notice);
    this.#offer(
      "model",
      this.#models.map((model) => [model.id, modelLabel(model)]),
    );
    this.#listEfforts();
  }

  /** Every level can be chosen: it is a preference, and the preview says what it comes to. */
  #listEfforts() {
    const offered =
      this.#models.find(({ id }) => id === this.selects.model.value)?.efforts ?? EFFORTS;
    this.#offer(
      "effort",
      EFFORTS.map((level) => [level, dotted(level, !offered.includes(level) && "not offered")]),
    );
  }
}

const modelLabel = ({ id, context_window, prices }) =>
  dotted(
    id,
    context_window && amount(context_window),
    prices && `$${prices.input} in, $${prices.output} out`,
  );
