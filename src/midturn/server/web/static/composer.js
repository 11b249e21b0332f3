// Where the user types: it prompts when the session is idle, and steers or queues when it is not.

import { newKey } from "./api.js";
import { IMAGE_TYPES, image } from "./blocks.js";
import { button, errorLine, fill, form, guarded, h } from "./dom.js";

const QUEUES = { steer: "Steering", follow_up: "Queued", next_turn: "With the next prompt" };
const drafts = new Map(); // by session, so that looking at another loses nothing

// A draft's text outlasts a reload too. Its images would not fit.
addEventListener("pagehide", () => {
  for (const [id, { text, key }] of drafts)
    sessionStorage.setItem(`midturn.draft.${id}`, JSON.stringify({ text, key }));
});

function draftOf(id) {
  const kept = JSON.parse(sessionStorage.getItem(`midturn.draft.${id}`));
  if (!drafts.has(id)) drafts.set(id, { text: "", images: [], key: newKey(), ...kept });
  return drafts.get(id);
}

export class Composer {
  #draft;
  #actions;
  #busy = false;
  #error = errorLine();
  #send = guarded(this.#error, (mode) => this.#submit(mode));
  #stop = guarded(this.#error, () => this.#abort());
  #attach = guarded(this.#error, (files) => this.#read(files));
  #queued = h("ul.queued", { "aria-label": "Queued messages" });
  #pictures = h("div.attached");
  #hint = h("span.hint");
  #primary = h("button.primary", "Send");
  #queue = button("", "Queue", () => this.#send("follow_up"), { title: "Send when it would stop" });
  #halt = button("", "Stop", () => this.#stop());
  input = h("textarea", { rows: 2, "aria-label": "Message", dir: "auto" });

  /** `actions` has `prompt(body, key)` and `abort()`. */
  constructor(id, actions) {
    [this.#draft, this.#actions] = [draftOf(id), actions];
    const chooser = h("input", {
      type: "file",
      accept: IMAGE_TYPES.join(),
      multiple: true,
      hidden: true,
    });
    chooser.addEventListener("change", () =>
      this.#attach([...chooser.files]).then(() => (chooser.value = "")),
    );
    this.input.addEventListener("input", () => this.#edit({ text: this.input.value }));
    this.input.addEventListener("keydown", (event) => this.#key(event));
    this.input.addEventListener("paste", (event) => this.#attach([...event.clipboardData.files]));
    this.input.addEventListener("drop", (event) => {
      if (event.dataTransfer.files.length) event.preventDefault(); // or the browser opens the file
      this.#attach([...event.dataTransfer.files]);
    });
    const attach = button(".plain", "Attach image", () => chooser.click());
    const controls = h(
      "div.controls",
      attach,
      chooser,
      this.#hint,
      this.#halt,
      this.#queue,
      this.#primary,
    );
    const box = form(".box", () => this.#send("steer"), this.#pictures, this.input, controls);
    this.node = h("div.composer", this.#queued, this.#error, box);
    this.#edit({ ...this.#draft });
    this.show({ phase: "idle", pending: [] });
  }

  show({ phase, pending }) {
    const busy = (this.#busy = !["idle", "crashed"].includes(phase));
    if (!busy && [this.#queue, this.#halt].includes(document.activeElement)) this.input.focus();
    this.#queue.hidden = this.#halt.hidden = !busy;
    this.#primary.textContent = busy ? "Steer" : "Send";
    this.input.placeholder = busy ? "Steer the running turn" : "Write a prompt";
    fill(
      this.#hint,
      busy ? "Enter steers · Alt+Enter queues · Esc stops" : "Shift+Enter for a new line",
    );
    const waiting = pending.filter(({ preview }) => preview != null);
    const when = (queue) => (busy ? (QUEUES[queue] ?? "At the next step") : QUEUES.next_turn);
    fill(
      this.#queued,
      waiting.map(({ queue, preview }) => h("li", h("span.tag", when(queue)), h("span", preview))),
    );
  }

  #key(event) {
    if (event.isComposing) return;
    if (event.key === "Escape" && this.#busy) this.#stop();
    if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    this.#send(event.altKey ? "follow_up" : "steer");
  }

  /** The key changes only with the draft, so sending it again after a lost answer adds nothing. */
  #edit(change) {
    const { text, images } = Object.assign(this.#draft, { key: newKey(), ...change });
    if (this.input.value !== text) this.input.value = text;
    if (!change.images) return;
    const remove = (gone) => this.#edit({ images: images.filter((each) => each !== gone) });
    fill(
      this.#pictures,
      images.map((each) =>
        button(".plain", image(each), () => remove(each), {
          "aria-label": "Remove image",
          title: "Remove",
        }),
      ),
    );
  }

  /** With no turn running either mode starts one, so a turn that has just ended does no harm. */
  async #submit(mode) {
    const { text, images, key } = this.#draft;
    if (!text.trim() && !images.length) return;
    await this.#actions.prompt({ text: text.toWellFormed(), images, mode }, `${key}-${mode}`);
    const now = this.#draft; // the user may have gone on meanwhile
    this.#edit({
      text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
      images: now.images.filter((each) => !images.includes(each)),
    });
  }

  async #abort() {
    const { dropped } = await this.#actions.abort();
    this.#edit({ text: [...dropped, this.#draft.text].filter(Boolean).join("\n\n") });
  }

  async #read(files) {
    for (const file of files) {
      if (!IMAGE_TYPES.includes(file.type))
        throw new Error(`${file.name} is not PNG, JPEG, GIF or WebP`);
      const address = await new Promise((resolve, reject) => {
        const reader = new FileReader();
        reader.onload = () => resolve(reader.result);
        reader.onerror = () => reject(reader.error);
        reader.readAsDataURL(file);
      });
      const block = { type: "image", media_type: file.type, data: address.split(",")[1] };
      this.#edit({ images: [...this.#draft.images, block] });
    }
  }
}
