// One unbroken run of a session's events, out of connections that break.

import { Problem, send } from "./api.js";

const SILENCE_MS = 15_000; // three of the daemon's heartbeats
const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 3000;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Gives `onEvent` each event past `after`, until `signal` aborts or the session is closed.
 * `onLink` gets null when attached, and the problem when not. `EventSource` cannot send a token.
 */
export async function follow(path, after, { signal, onEvent, onLink }) {
  let wait = FIRST_PAUSE_MS;
  while (!signal.aborted) {
    // A browser has six connections to a host, so a tab that is out of sight gives its own back.
    if (document.hidden) {
      await new Promise((resolve) =>
        document.addEventListener("visibilitychange", resolve, { once: true, signal }),
      );
    }
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    const either = AbortSignal.any([signal, attempt.signal]);
    document.addEventListener("visibilitychange", drop, { signal: either });
    try {
      const response = await send("GET", `${path}/events`, { query: { after }, signal: either });
      wait = FIRST_PAUSE_MS;
      onLink(null);
      for await (const event of eventsOf(response, drop)) {
        if (signal.aborted || event.type === "closed") return;
        after = event.seq ?? after;
        onEvent(event);
      }
    } catch (error) {
      if (!(error instanceof Problem) || error.status === 404) throw error;
      if (!either.aborted) onLink(error);
    } finally {
      drop();
    }
    await pause(wait);
    wait = Math.min(2 * wait, LONGEST_PAUSE_MS);
  }
}

async function* eventsOf(response, onSilence) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const watchdog = setTimeout(onSilence, SILENCE_MS);
    const { value } = await reader.read().catch(() => ({}));
    clearTimeout(watchdog);
    if (value === undefined) return;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}
