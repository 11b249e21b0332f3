// The dialog that starts a session.

import { call } from "./api.js";
import { button, errorLine, field, form, guarded, h, openDialog } from "./dom.js";
import { Pickers } from "./pickers.js";

/** `folders` are those of earlier sessions, the latest first. */
export function openCreate(folders) {
  const typed = { autocapitalize: "off", spellcheck: "false" };
  const folder = h("input", {
    value: folders[0],
    placeholder: "Where midturn serve was started",
    list: "folders",
    ...typed,
  });
  const name = h("input", { placeholder: "Optional", ...typed });
  const [pickers, error] = [new Pickers({}), errorLine()];
  const submit = guarded(error, async () => {
    const cwd = folder.value.trim() || ".";
    const body = { cwd, name: name.value.trim() || null, config: pickers.patch };
    const { id } = await call("POST", "/v1/sessions", { body });
    dialog.close();
    location.hash = `session=${id}`;
  });
  const dialog = openDialog(
    "New session",
    form(
      "",
      submit,
      field("Folder", folder),
      h(
        "datalist",
        { id: "folders" },
        folders.map((value) => h("option", { value })),
      ),
      field("Name", name),
      pickers.node,
      error,
      h(
        "div.buttons",
        button("", "Cancel", () => dialog.close()),
        h("button.primary", "Start"),
      ),
    ),
  );
}
