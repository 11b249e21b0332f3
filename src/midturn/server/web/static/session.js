// One open session: wires its history, events and status to the views.

import { call, get, sessionPath } from "./api.js";
import { approvals } from "./approvals.js";
import { openChange } from "./change.js";
import { commandIn } from "./commands.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { announce, button, fill, h } from "./dom.js";
import { Header } from "./header.js";
import { resetPalette } from "./palette.js";
import { receiptCard } from "./receipt.js";
import { follow, pause } from "./stream.js";
import { Timeline } from "./timeline.js";

const STATUS_PAUSE_MS = 60;
const RETRY_MS = 1000;
const PASSING = [0, 421, 502, 503, 504]; // the daemon is away or shutting down, or its gateway says so

export class SessionView {
  #path;
  #onStatus;
  #status = null;
  #events = []; // the stored ones that are shown
  #earlier = null; // the cursor of what came before them
  #watching = null;
  #closed = false;
  #stale = false;
  #refreshing = false;
  #previewAgain = () => {};
  #banner = h("p.banner", { role: "status" });
  #receipt = h("section.receipt", { "aria-label": "Receipt", "aria-live": "polite" });
  #conversation = new Conversation(() => this.#loadEarlier());
  #timeline = new Timeline((entry) => this.#conversation.reveal(entry));
  #approvals = approvals((id, body) => this.#post(`approvals/${encodeURIComponent(id)}`, body));
  #header;
  #composer;

  constructor(id, onStatus) {
    [this.#path, this.#onStatus] = [sessionPath(id), onStatus];
    const back = h("a.back", { href: "#", "aria-label": "Sessions" }, "‹");
    this.#header = new Header((key) => this.#change(key), back, this.#timelineSwitch());
    this.#composer = new Composer(id, {
      prompt: (body, key) => this.#prompt(body, key),
      abort: () => this.#post("abort"),
    });
    const dock = h(
      "div.dock",
      h("div.column", this.#receipt, this.#approvals.node, this.#composer.node),
    );
    const parts = [
      this.#header.node,
      this.#banner,
      this.#timeline.node,
      this.#conversation.node,
      dock,
    ];
    this.node = h("div.session", parts);
    resetPalette();
    this.#watch();
  }

  focus() {
    this.#composer.input.focus();
  }

  close() {
    this.#closed = true;
    this.#watching?.abort();
  }

  #timelineSwitch() {
    const show = (shown) => {
      this.#timeline.node.hidden = !shown;
      node.setAttribute("aria-pressed", shown);
    };
    const node = button(".plain", "Timeline", () => show(this.#timeline.node.hidden));
    show(matchMedia("(min-width: 761px) and (min-height: 600px)").matches);
    return node;
  }

  /** Shows the newest part of the branch, and follows from exactly where that ends. */
  async #watch() {
    this.#watching?.abort();
    const { signal } = (this.#watching = new AbortController());
    try {
      this.#refresh();
      const history = await get(`${this.#path}/history`);
      if (signal.aborted) return;
      [this.#events, this.#earlier] = [history.items, history.next];
      this.#conversation.show(history);
      this.#timeline.show(this.#events);
      await follow(this.#path, history.after, {
        signal,
        onEvent: (event) => this.#take(event),
        onLink: (problem) => this.#link(problem),
      });
      if (!signal.aborted) this.#ended("This session was closed.");
    } catch (error) {
      if (signal.aborted) return;
      this.node.classList.toggle("missing", error.status === 404 && !this.#status);
      if (!PASSING.includes(error.status)) return this.#ended(error.message);
      this.#link(error);
      await pause(RETRY_MS);
      if (!signal.aborted) this.#watch();
    }
  }

  #link(problem) {
    const text = problem ? `${problem.message}. Reconnecting…` : "";
    if (this.#banner.textContent !== text) fill(this.#banner, text);
    if (!problem) this.#refresh();
  }

  #ended(why) {
    this.#watching = null;
    fill(
      this.#banner,
      why,
      " ",
      button("", "Open again", () => this.#watch()),
    );
  }

  #take(event) {
    if (event.type === "navigated") return this.#watch();
    this.#conversation.take(event);
    if (!event.seq) return;
    this.#events.push(event);
    this.#timeline.take(event);
    this.#refresh();
    if (event.type === "approval_requested") announce(`Approval needed: ${event.action.summary}`);
    if (event.type === "turn_end") announce(`Turn ${event.outcome}`);
  }

  async #loadEarlier() {
    const before = this.#earlier;
    const history = await get(`${this.#path}/history`, { before });
    if (before !== this.#earlier) return;
    [this.#events, this.#earlier] = [history.items.concat(this.#events), history.next];
    this.#conversation.prepend(history);
    this.#timeline.show(this.#events);
  }

  /** The daemon works the status out; a burst of events costs one request at a time. */
  async #refresh() {
    this.#stale = true;
    if (this.#refreshing) return;
    this.#refreshing = true;
    while (this.#stale && !this.#closed) {
      this.#stale = false;
      const status = await get(this.#path).catch(() => null); // the stream reports an outage
      if (status && !this.#closed) this.#show(status);
      await pause(STATUS_PAUSE_MS);
    }
    this.#refreshing = false;
  }

  #show(status) {
    const [before, focused] = [this.#status, document.activeElement];
    this.#status = status;
    this.node.classList.remove("missing");
    this.#header.show(status);
    this.#composer.show(status);
    this.#approvals.show(status.approvals);
    this.#timeline.showTotals(status.usage);
    this.#onStatus(status);
    if (!focused.isConnected) this.#conversation.node.focus();
    if (before?.phase !== status.phase || before?.revision !== status.revision)
      this.#previewAgain();
  }

  async #prompt(body, key) {
    const command = await commandIn(this.#path, body.text);
    if (command && body.images.length) throw new Error("A command takes no images");
    if (command) this.#tell(await command(key));
    else await this.#post("prompts", body, key).then(() => fill(this.#receipt));
    this.#conversation.toEnd();
  }

  #change(key) {
    if (!this.#status) return;
    const tell = (receipt) => this.#tell(receiptCard(receipt));
    this.#previewAgain = openChange(this.#path, this.#status.config, key, tell);
  }

  /** Shows what came of an action above the message box, if there is a `card`. */
  #tell(card) {
    const dismiss = button(".plain", "Dismiss", () => {
      fill(this.#receipt);
      this.focus();
    });
    fill(this.#receipt, card && [h("h2", card.title, dismiss), card.content]);
    this.#acted();
  }

  async #post(route, body, key) {
    const answer = await call("POST", `${this.#path}/${route}`, { body, key });
    this.#acted();
    return answer;
  }

  /** Acting on a closed session opens it again. */
  #acted() {
    if (this.#watching) this.#refresh();
    else if (!this.#closed) this.#watch();
  }
}
