// As much of an AG-UI client as this page needs. With a build step, use npm's @ag-ui/client.

const RETRY_MILLISECONDS = 1000;

/** The gateway turned a request down, so sending it again would not help. */
export class Refused extends Error {}

/** Return a random id. `crypto.randomUUID` is missing on plain HTTP, as from a phone. */
export function newId() {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}

/** Send a request, and return its response if it is a success. */
export async function request(url, options) {
  const response = await fetch(url, options);
  if (response.ok) return response;
  if (response.status === 429 || response.status >= 500) throw new Error(response.statusText);
  const body = await response.json();
  throw new Refused(body.error?.message ?? body.detail);
}

/**
 * Yield the events of one AG-UI run, up to its last.
 *
 * When the connection drops or the gateway is unavailable, this yields `RECONNECTING` and sends the
 * same input again. That is safe: the gateway knows a message by its id, and starts no second turn.
 */
export async function* run(url, input, signal) {
  const headers = { "content-type": "application/json", accept: "text/event-stream" };
  while (!signal.aborted) {
    try {
      const body = JSON.stringify({ ...input, runId: newId(), protocolVersion: "1.0" });
      const response = await request(url, { method: "POST", headers, body, signal });
      for await (const event of eventsOf(response)) {
        if (signal.aborted) return;
        if (event.type === "RUN_ERROR" && event.code === "unavailable") break;
        yield event;
        if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") return;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refused) throw error;
    }
    yield { type: "RECONNECTING" };
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinishedLine + chunk.value).split("\n");
    unfinishedLine = lines.pop();
    for (const line of lines) {
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}
