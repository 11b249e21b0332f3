// One tool call, folded to a line, from the moment it is asked for until it has its result.

import { contentOf, diffCounts, diffView, preformatted } from "./blocks.js";
import { fill, h } from "./dom.js";
import { visible } from "./words.js";

const LIVE_CHARACTERS = 8000; // a command's output has no bound
const SUBJECT_CHARACTERS = 300;
const SUBJECTS = ["command", "cmd", "pattern", "path", "file_path", "filePath"];

export class Tool {
  #call;
  #result = null;
  #failure = "failed";
  #output = "";
  #subject = h("span.subject");
  #note = h("span.outcome");
  #body = h("div.body");
  #live = h("pre.output");

  constructor(call) {
    this.#call = call;
    const values = [
      ...SUBJECTS.map((key) => call.arguments[key]),
      ...Object.values(call.arguments),
    ];
    this.#name(values.find((value) => typeof value === "string") ?? "");
    const summary = h("summary", h("span.name", call.name), this.#subject, this.#note);
    this.node = h("details.fold.tool", { ontoggle: () => this.#draw() }, summary, this.#body);
  }

  /** `summary` is a command, or else a verb and its object, which reads better than any argument. */
  begin(state, call, summary) {
    this.#call = call; // as it runs: a hook may have changed it
    const isCommand = Object.values(call.arguments).includes(summary);
    const subject = isCommand ? summary : /^\w+ (.+)$/.exec(summary)?.[1];
    if (subject) this.#name(subject);
    this.#failure = state === "waiting" ? "not run" : "failed";
    this.#mark(state);
  }

  deny() {
    this.#failure = "denied";
  }

  end(failed) {
    this.#mark(failed ? this.#failure : "done");
  }

  write(text) {
    this.#output = (this.#output + text).slice(-LIVE_CHARACTERS);
    if (this.node.open) this.#drawOutput();
  }

  finish(result) {
    this.#result = result;
    this.end(result.is_error);
    if (!result.is_error && this.#diff) fill(this.#note, diffCounts(this.#diff));
    this.#draw();
  }

  #mark(state) {
    this.node.dataset.state = state;
    fill(this.#note, state);
  }

  #name(subject) {
    fill(this.#subject, visible(subject.slice(0, SUBJECT_CHARACTERS)));
  }

  get #diff() {
    const diff = this.#result?.details?.diff;
    return typeof diff === "string" ? diff : "";
  }

  #draw() {
    if (!this.node.open) return;
    const beside = (text) => text !== this.#diff && preformatted(text); // some agents say it twice
    const output = this.#result ? contentOf(this.#result.content, beside) : this.#live;
    fill(this.#body, this.#diff ? diffView(this.#diff) : argumentsView(this.#call), output);
    this.#drawOutput();
  }

  #drawOutput() {
    fill(this.#live, visible(this.#output)).scrollTop = this.#live.scrollHeight;
  }
}

export function argumentsView(call) {
  if (call.broken) return preformatted(call.broken);
  const rows = Object.entries(call.arguments).map(([name, value]) => [
    h("dt", visible(name)),
    h("dd", visible(typeof value === "string" ? value : JSON.stringify(value, null, 2))),
  ]);
  return rows.length > 0 && h("dl.arguments", { tabindex: 0 }, rows);
}
