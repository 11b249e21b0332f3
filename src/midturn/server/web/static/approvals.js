// The calls that wait for a person. A card never takes the focus: a stray Enter must not allow it.

import { diffView, preformatted } from "./blocks.js";
import { button, errorLine, form, guarded, h, keyed } from "./dom.js";
import { markdown } from "./markdown.js";
import { argumentsView } from "./tool.js";
import { capital, visible } from "./words.js";

export function approvals(answer) {
  const node = h("div.approvals");
  // The second half of a double click would answer the card that has just taken this one's place.
  node.addEventListener(
    "click",
    (event) => {
      if (event.detail < 2) return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );
  return { node, show: keyed(node, (approval) => card(approval, answer)) };
}

function card({ id, call, action, preset }, answer) {
  const error = errorLine();
  const send = guarded(error, (body) => answer(id, body));
  const reason = h("input", {
    "aria-label": "Reason for denying",
    placeholder: "Reason (optional)",
  });
  const deny = () => send({ allow: false, reason: reason.value.trim() || null });
  const [title, detail] = describe(call, action);
  return h(
    "section.approval",
    { "aria-label": "Approval" },
    h("h2", h("span.tag", "Approve"), visible(title)),
    action.why && h("p.quiet", `${capital(visible(action.why))}.`),
    detail,
    preset && h("p.quiet", `Allowing it applies the preset ${preset}.`),
    h(
      "div.answers",
      button(".primary", "Allow", () => send({ allow: true })),
      isPlain(action.command) &&
        prefixForm(action.command, (prefix) => send({ allow: true, prefix })),
      form(".joined", deny, reason, h("button", "Deny")),
    ),
    error,
  );
}

function describe(call, { reach, summary, command, diff }) {
  if (reach === "plan") return ["A plan", h("div.plan", { tabindex: 0 }, markdown(summary))];
  if (command) return ["Run a command", [preformatted(command), diff && diffView(diff)]];
  return [summary, diff ? diffView(diff) : argumentsView(call)];
}

/** No prefix covers a command that is chained, substituted or redirected, or sets a variable. */
const isPlain = (command = "") =>
  /^[^\s=]+(?: |$)/.test(command) &&
  !/[;&|<>()`$\n]/.test(command.trim().replace(/'[^']*'|"[^"`$]*"/g, ""));

function prefixForm(command, allow) {
  const [suggested] = /^\S*(?: [a-z][a-z-]*(?!\S))?/.exec(command.trim());
  const prefix = h("input.code", {
    "aria-label": "Command prefix",
    value: suggested,
    required: true,
  });
  const title = "Also allow commands that start so, until the permission is tightened";
  return form(".joined", () => allow(prefix.value), prefix, h("button", { title }, "Allow prefix"));
}
