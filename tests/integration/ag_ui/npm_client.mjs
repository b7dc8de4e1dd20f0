// npm's AG-UI client goes through an approval, a retry and a question, and prints its messages.
// It fails on a stream that breaks the protocol, and warns of any field that it does not know.

import { HttpAgent } from "@ag-ui/client";

const [url, token] = process.argv.slice(2);
const agent = new HttpAgent({ url, headers: { Authorization: `Bearer ${token}` } });

function say(content, subscriber) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return agent.runAgent({}, subscriber);
}

function resume(payload, subscriber) {
  const [{ id }] = agent.pendingInterrupts;
  return agent.runAgent({ resume: [{ interruptId: id, status: "resolved", payload }] }, subscriber);
}

await say("refund");
await resume(undefined, { onRunStartedEvent: () => console.log("waiting") });

await say("stumble in Node", {
  onTextMessageContentEvent({ textMessageBuffer, event }) {
    if (textMessageBuffer + event.delta === "A false ") console.log("false start");
  },
});

await say("ask");
await resume(42);

console.log(JSON.stringify(agent.messages.map((message) => message.content)));
