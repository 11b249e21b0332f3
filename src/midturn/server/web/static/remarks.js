// What the conversation shows between messages: changes, notices, retries and summaries.

import { contentOf, fold, preformatted } from "./blocks.js";
import { h } from "./dom.js";
import { markdown } from "./markdown.js";
import { amount, capital, changesText, dotted, serverText, spaced, valueText } from "./words.js";

const ENDINGS = {
  aborted: "Stopped",
  failed: "The turn failed",
  crashed: "The turn was cut short",
};

const remark = (kind, label, text) => h(`p.remark.${kind}`, h("b", label), " ", text);

const REMARKS = {
  config_changed: ({ source, changes, reason }) =>
    remark(
      "requested",
      source === "set" ? "Requested" : capital(source),
      dotted(changesText(changes), reason),
    ),
  config_effective: ({ config }) =>
    remark("effective", "In effect", dotted(serverText(config), config.effort, config.permission)),
  config_drifted: ({ key, expected, actual }) =>
    remark(
      "warning",
      "Drifted",
      `${key} was ${valueText(key, actual)}, not ${valueText(key, expected)}`,
    ),
  retry: ({ attempt, delay, reason }) =>
    remark("warning", `Retry ${attempt}`, dotted(`after ${delay.toFixed(1)} s`, reason)),
  notice: ({ text }) => remark("notice", "Notice", text),
  turn_end: ({ outcome, error }) =>
    outcome !== "done" && remark(error ? "failure" : "notice", ENDINGS[outcome], error?.detail),
  compaction: ({ summary, tokens_before }) =>
    fold(".aside", `Summarized ${amount(tokens_before)} tokens of history`, () =>
      markdown(summary),
    ),
  branch_summary: ({ summary }) =>
    fold(".aside", "Summary of a branch that was left", () => markdown(summary)),
  custom_message: ({ kind, content }) =>
    fold(".aside", `For the model: ${spaced(kind)}`, () => contentOf(content, preformatted)),
};

export const remarkOn = (type, subject) => REMARKS[type]?.(subject);
