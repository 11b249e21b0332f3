// What `/NAME ARGUMENTS` in the message box does. Any other text, such as `/tmp is full`, is a prompt.

import { call, get } from "./api.js";
import { preformatted } from "./blocks.js";
import { receiptCard } from "./receipt.js";
import { KEYS } from "./words.js";

const CONFIG = [...KEYS, "preset", "tools"];

/** Gives null for a prompt, and else the function that runs the command and gives a card to show. */
export async function commandIn(path, text) {
  const [, name, rest] = /^\/(\S+)\s*(.*)$/s.exec(text.trimEnd()) ?? [];
  if (!name) return null;
  if (CONFIG.includes(name)) return () => change(path, name, rest);
  if (name === "compact") return (key) => compact(path, rest, key);
  if (!Object.hasOwn((await get(`${path}/choices`)).commands, name)) return null;
  return async (key) => {
    const answer = await call("POST", `${path}/commands`, { body: { name, arguments: rest }, key });
    return answer.text && { title: `/${name}`, content: preformatted(answer.text) };
  };
}

async function change(path, name, value) {
  if (!value) throw new Error(`/${name} needs a value`);
  const body = { [name]: name === "tools" && value === "all" ? null : value };
  return receiptCard(await call("PATCH", `${path}/config`, { body }));
}

async function compact(path, instructions, key) {
  await call("POST", `${path}/compact`, { body: { instructions: instructions || null }, key });
}
