// Requests that are sent until they are answered. Each has to be safe to repeat, as by its key.

const PATIENCE = 30_000; // ms after the first failure
const RETRY = 500; // ms
const UNREACHED = {
  code: "UNAVAILABLE",
  message: "could not reach `roost web`",
  recover: "Try again: it will not be done twice.",
};
let line = new AbortController();

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY));

// `body` is a file, or is sent as JSON. Resolves to the answer, which has `error` if it failed.
export async function post(url, body, headers = {}) {
  if (!(body instanceof Blob)) {
    body = JSON.stringify(body);
    headers = { "content-type": "application/json", ...headers };
  }
  for (let deadline = Infinity; Date.now() < deadline; await pause()) {
    try {
      const response = await fetch(url, { method: "POST", headers, body, signal: line.signal });
      return await response.json();
    } catch {
      deadline = Math.min(deadline, Date.now() + PATIENCE);
    }
  }
  return { error: UNREACHED };
}

// For when the network has gone silent, which a request would take minutes to notice.
export function resendAll() {
  line.abort();
  line = new AbortController();
}

export const sentences = ({ message, recover }) =>
  `${message[0].toUpperCase()}${message.slice(1)}\n${recover ?? ""}`.trim();
