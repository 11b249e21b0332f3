// Signs in, and shows what the address's fragment names.

import { hasToken, redeem, signIn } from "./api.js";
import { announcer, button, errorLine, field, fill, form, guarded, h } from "./dom.js";
import { SessionList } from "./list.js";
import { SessionView } from "./session.js";

const fragment = (name) => new URLSearchParams(location.hash.slice(1)).get(name);
let route = () => {};

async function enter() {
  const code = fragment("code");
  if (code !== null) history.replaceState(null, "", location.pathname);
  const failure = code && (await redeem(code).catch((error) => error));
  if (hasToken()) showSessions();
  else showSignIn(failure?.message);
}

function showSignIn(why) {
  const token = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "off",
  });
  const error = fill(errorLine(), why);
  const submit = guarded(error, async () => {
    await signIn(token.value.trim());
    showSessions();
  });
  const help = h(
    "p.quiet",
    "Open the link that ",
    h("code", "midturn serve"),
    " printed, or paste the token from the file that it names.",
  );
  const box = form(
    "",
    submit,
    h("h1", "Sign in to midturn"),
    help,
    field("Token", token),
    error,
    h("button.primary", "Sign in"),
  );
  fill(document.body, h("main.centered", box));
  token.focus();
}

function showSessions() {
  const [list, main] = [new SessionList(), h("main")];
  let view = null;
  const skip = button(".skip", "Skip to the message box", () => view?.focus());
  fill(document.body, skip, list.node, main, announcer);
  route = () => {
    const id = fragment("session");
    document.querySelector("dialog")?.close();
    view?.close();
    view = id ? new SessionView(id, (status) => list.update(status)) : null;
    list.select(id);
    skip.hidden = !view;
    fill(main, view?.node ?? welcome(list));
    if (matchMedia("(pointer: fine)").matches) view?.focus();
  };
  route();
}

const welcome = (list) =>
  h(
    "div.centered",
    h(
      "div",
      h("h1", "Change your mind mid-turn"),
      h(
        "p.quiet",
        "Switch a session's agent, model, effort or permission while it runs, and see when that takes effect.",
      ),
      button(".primary", "Start a session", () => list.create()),
    ),
  );

addEventListener("hashchange", () => (fragment("code") === null ? route() : location.reload()));
enter();
