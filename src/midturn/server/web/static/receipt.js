// What became of each key of a change, or what would in a dry run.

import { h } from "./dom.js";
import { amount, capital, counted, dollars, dotted, spaced, valueText } from "./words.js";

const WOULD = {
  applied: "would apply",
  deferred: "would wait",
  unsupported: "unsupported",
  failed: "would fail",
};

export const receiptCard = (receipt) => ({
  title: `Receipt · revision ${receipt.revision}`,
  content: receiptView(receipt),
});

export function receiptView(receipt) {
  const rows = Object.entries(receipt.settings).map(
    ([key, { requested, effective, when, reason }]) => {
      const bucket = Object.keys(WOULD).find((name) => receipt[name].includes(key));
      const [wanted, got] = [valueText(key, requested), valueText(key, effective)];
      const note = dotted(wanted !== got && `${wanted} requested`, reason);
      const outcome = dotted(receipt.preview ? WOULD[bucket] : bucket, when && spaced(when));
      return [
        h("dt", capital(key)),
        h("dd", h("b", got), h(`span.bucket.${bucket}`, outcome), note && h("div.quiet", note)),
      ];
    },
  );
  const notes = [
    receipt.interrupted && `The step ${receipt.preview ? "would be" : "was"} interrupted, to go on under the new config.`,
    receipt.running.length > 0 && `Still running: ${receipt.running.join("; ")}`,
    ...receipt.notices.map(capital),
    ...(receipt.preview ? consequences(receipt.preview) : []),
  ];
  return [
    h("dl.keys", rows),
    h(
      "ul.notes",
      notes.filter(Boolean).map((note) => h("li", note)),
    ),
  ];
}

function consequences({
  tokens,
  context_window,
  fits,
  thinking_left_out,
  images_left_out,
  lost_cache_cost,
}) {
  const fit = context_window
    ? `, and ${fits ? "fits" : "does not fit"} the window of ${amount(context_window)}`
    : "";
  return [
    tokens > 0 && `The history is about ${amount(tokens)} tokens${fit}.`,
    thinking_left_out > 0 && `Leaves out ${counted(thinking_left_out, "thinking block")}.`,
    images_left_out > 0 && `Leaves out ${counted(images_left_out, "image")}.`,
    lost_cache_cost > 0 && `Losing the prompt cache costs up to ${dollars(lost_cache_cost)}.`,
  ];
}
