/** url`/a/${name}` encodes each value for its place. */
export const url = (parts, ...values) => String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value ?? "")));

export const sessionURL = ({ app, session }) => url`/v1/apps/${app}/sessions/${session}`;

/** The operator's key lasts as long as the tab. */
export function setKey(key) {
  sessionStorage.setItem("key", key);
  location.reload();
}

export const hasKey = () => Boolean(sessionStorage.getItem("key"));

async function send(path, options) {
  const headers = hasKey() ? { Authorization: "Bearer " + sessionStorage.getItem("key") } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The gateway cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw Object.assign(new Error(body.error?.message ?? `The gateway answered ${response.status}.`), { status: response.status });
}

// An id too long for a JavaScript number keeps its digits: an approver must see what will really be sent.
const exact = (_, value, context) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context ? JSON.rawJSON(context.source) : value;

export const parse = (text) => JSON.parse(text, exact);

async function call(method, path, body) {
  const response = await send(path, { method, body: body && JSON.stringify(body), signal: AbortSignal.timeout(60_000) });
  return parse(await response.text());
}

export const get = (path) => call("GET", path);
export const post = (path, body = {}) => call("POST", path, body);
export const remove = (path) => call("DELETE", path);

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Hands on a session's new events until signal aborts. EventSource would do, but it cannot send a key. */
export async function follow(place, signal, onEvent) {
  for (let after = "now"; !signal.aborted; await pause(1000)) {
    try {
      const response = await send(sessionURL(place) + url`/events?after=${after}`, { signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk, rest = ""; !(chunk = await reader.read()).done;) {
        const blocks = (rest + chunk.value).split("\n\n");
        rest = blocks.pop();
        for (const block of blocks) {
          const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
          after = fields.id ?? after;
          if (fields.data) onEvent(fields.event, JSON.parse(fields.data));
        }
      }
    } catch {
      // The page's own polling reports a gateway that is away.
    }
  }
}
