// Submit a request, and follow the session's events up to its reply. Needs Node 18 or later.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";

const url = process.env.SKILLBUS_URL ?? "http://127.0.0.1:8080";
const headers = { Authorization: `Bearer ${process.env.SKILLBUS_KEY ?? "none"}` };

async function call(path, options) {
  const response = await fetch(`${url}/v1/apps/shop/sessions/from-node${path}`, { headers, ...options });
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

const id = randomUUID();
const events = await call("/events?after=now");
await call("/requests?wait=0", { method: "POST", body: JSON.stringify({ id, message: "What is 500 * 4?" }) });

for await (const line of createInterface({ input: Readable.fromWeb(events.body) })) {
  if (!line.startsWith("data: ")) continue;
  const event = JSON.parse(line.slice("data: ".length));
  if (event.request !== id) continue;
  if (event.type === "call_started") console.log("calling", event.calls[0].skill);
  if (event.type === "reply") {
    console.log(event.error?.message ?? event.text);
    process.exit(event.status === "ok" ? 0 : 1);
  }
}
throw new Error("the stream ended; open it again with Last-Event-ID");
