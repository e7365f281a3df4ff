// Reaching the server, and noticing when it stops answering.

const ASK_EVERY_MS = 2000;
export const SLOW_SECONDS = 6;
const HUNG_SECONDS = 25;

export const DOWN = "The server cannot be reached. See that diarize serve is running, and try again.";
const HUNG = "The server does not answer. Restart diarize serve, and try again.";

/** The token is missing or wrong. */
export class TokenError extends Error {}

/** It is relative to the page, which may lie under a proxy's prefix. */
export function addressOf(route, parameters = {}) {
  const address = new URL(route, location.href);
  address.search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== ""));
  return address;
}

const ask = (address) => fetch(address, { cache: "no-store", signal: AbortSignal.timeout(1000 * SLOW_SECONDS) });

/** The sentence for an HTTP refusal, whether it is the server's own or a proxy's. */
export function refusalOf(status, body) {
  if ([502, 504].includes(status)) return DOWN;
  try {
    return `The server refused: ${JSON.parse(body).error}.`;
  } catch {
    const advice = status === 413 ? "The file is too large for it." : "Check its settings.";
    return `A proxy before the server answered with status ${status}. ${advice}`;
  }
}

/** Throw a sentence for the user unless the server is there and takes the token. A failed WebSocket would not say why. */
export async function checkAccess(token) {
  let reply;
  try {
    reply = await ask(addressOf("metrics", { token }));
  } catch (error) {
    throw new Error(error instanceof TypeError ? DOWN : HUNG, { cause: error });
  }
  if (reply.status === 401) {
    throw new TokenError(
      token ? "The token is wrong. Type it again." : "This server needs a token. Type it, and try again.",
    );
  }
  if (!reply.ok) throw new Error(refusalOf(reply.status, await reply.text()));
}

/** Asks after the server's health until it is stopped. `onHung` is called once it has long given no sign of life. */
export class Watchdog {
  #timer;
  #unanswered = 0; // A count, and not a time, because timers stop while a laptop sleeps.

  constructor(onHung) {
    this.#timer = setInterval(() => {
      if (this.silentSeconds >= HUNG_SECONDS) return onHung();
      this.#unanswered++;
      ask(addressOf("health")).then(
        ({ ok }) => ok && this.heard(),
        () => {},
      );
    }, ASK_EVERY_MS);
  }

  get silentSeconds() {
    return (this.#unanswered * ASK_EVERY_MS) / 1000;
  }

  heard() {
    this.#unanswered = 0;
  }

  stop() {
    clearInterval(this.#timer);
  }
}
