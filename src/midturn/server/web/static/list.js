// The sessions, the latest changed first.

import { get, signOut } from "./api.js";
import { openCreate } from "./create.js";
import { button, errorLine, fill, guarded, h, keyed } from "./dom.js";
import { folderOf, stateOf } from "./header.js";
import { ago, dotted, serverText, titleOf } from "./words.js";

const PAGE = 50;
const POLL_MS = 4000;

export class SessionList {
  #sessions = new Map();
  #pages = 1;
  #current = null;
  #error = errorLine();
  #items = h("ul");
  #draw = keyed(
    this.#items,
    ({ id }) => h("li", h("a", { href: `#session=${id}` })),
    (...row) => this.#row(...row),
  );
  #load = guarded(h("p"), () => this.#read()); // an open session reports an outage itself
  #more = button(
    ".plain",
    "Show more",
    guarded(this.#error, () => this.#read(this.#pages + 1)),
    { hidden: true },
  );

  constructor() {
    const brand = h("span.brand", h("img", { src: "/web/icon.svg", alt: "" }), "midturn");
    this.node = h(
      "nav.sessions",
      { "aria-label": "Sessions" },
      h(
        "div.top",
        brand,
        button("", "New session", () => this.create()),
      ),
      h("div.rows", this.#items, this.#more, this.#error),
      button(".plain", "Sign out", signOut),
    );
    this.#load();
    setInterval(this.#load, POLL_MS);
  }

  create() {
    openCreate([...new Set(this.#sorted().map(({ cwd }) => cwd))]);
  }

  select(id) {
    this.#current = id;
    this.#show();
  }

  update(status) {
    this.#sessions.set(status.id, status);
    this.#show();
  }

  async #read(pages = this.#pages) {
    const { items, next } = await get("/v1/sessions", { limit: pages * PAGE });
    const open = this.#sessions.get(this.#current);
    this.#sessions = new Map(items.map((status) => [status.id, status]));
    if (open && !(this.#sessions.get(open.id)?.seq >= open.seq)) this.#sessions.set(open.id, open);
    this.#pages = Math.max(pages, this.#pages);
    this.#more.hidden = !next;
    this.#show();
  }

  #sorted() {
    return [...this.#sessions.values()].sort((a, b) => b.updated - a.updated);
  }

  #show() {
    const [sessions, open] = [this.#sorted(), this.#sessions.get(this.#current)];
    const waiting = sessions.filter(({ approvals }) => approvals.length).length;
    this.#draw(sessions);
    document.title = (waiting ? `(${waiting}) ` : "") + dotted(open && titleOf(open), "midturn");
  }

  #row({ firstChild: link }, status) {
    const state = stateOf(status);
    const [title, where] = [
      titleOf(status),
      dotted(folderOf(status), serverText(status.effective)),
    ];
    const side = state === "idle" ? ago(status.updated) : state;
    link.ariaCurrent = status.id === this.#current ? "page" : null;
    if (link.textContent === title + side + where) return; // a click that has begun keeps its target
    fill(
      link,
      h("span.title", title),
      h("span.state", { "data-state": state }, side),
      h("span.where", where),
    );
  }
}
