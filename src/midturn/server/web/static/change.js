// The dialog that changes a session's config, with a dry run after each choice.

import { call } from "./api.js";
import { button, errorLine, fill, form, guarded, h, openDialog } from "./dom.js";
import { Pickers } from "./pickers.js";
import { receiptView } from "./receipt.js";

const MOMENTS = { "": "As soon as it can", now: "Now, interrupting", next_turn: "Next turn" };

/** Gives the function that previews again, for when the session has moved on. */
export function openChange(path, config, key, onReceipt) {
  const pickers = new Pickers(config, preview);
  const moments = h(
    "fieldset.moments",
    { onchange: preview },
    h("legend", "When"),
    h(
      "div",
      Object.entries(MOMENTS).map(([value, label]) =>
        h("label", h("input", { type: "radio", name: "at", value, checked: !value }), label),
      ),
    ),
  );
  const outlook = h("section.outlook", { "aria-label": "Preview", "aria-live": "polite" });
  const [error, apply] = [errorLine(), h("button.primary", "Apply")];
  let asked = 0;

  function reconfigure(dry_run) {
    const at = moments.querySelector(":checked").value || null;
    return call("PATCH", `${path}/config`, { body: pickers.patch, query: { at, dry_run } });
  }

  async function preview() {
    if (!dialog.open) return;
    const mine = ++asked;
    apply.disabled = !Object.keys(pickers.patch).length;
    const shown = apply.disabled
      ? h("p.quiet", "Choose a value to see what it would do. Nothing changes until you apply it.")
      : await reconfigure(true).then(receiptView, ({ message }) => h("p.error", message));
    if (mine === asked) fill(outlook, h("h3", "Preview"), shown);
  }

  const submit = guarded(error, async () => {
    onReceipt(await reconfigure(null));
    dialog.close();
  });
  const buttons = h(
    "div.buttons",
    button("", "Cancel", () => dialog.close()),
    apply,
  );
  const dialog = openDialog(
    "Change the config",
    form("", submit, pickers.node, moments, outlook, error, buttons),
  );
  pickers.selects[key].focus();
  preview();
  return preview;
}
