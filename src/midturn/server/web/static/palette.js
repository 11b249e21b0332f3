// One colour for each agent and model, the same in the conversation and on the timeline.

import { serverText } from "./words.js";

const HUES = 6;
const hues = new Map();

export const resetPalette = () => hues.clear();

export function hueOf(server) {
  const name = serverText(server);
  if (!hues.has(name)) hues.set(name, hues.size % HUES);
  return hues.get(name);
}
