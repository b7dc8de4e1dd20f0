// The chat page. It stores only a thread's id: the conversation itself comes from the gateway.

import { newId, request, run } from "./ag-ui.js";

const AGENT_URL = "chat/v1/agents/support/ag-ui";
const UPLOADS_URL = "chat/v1/uploads";

const element = (id) => document.getElementById(id);
const previews = new Map(); // For each photo that this page has uploaded, its local address.

let threadId;
let lastSuccessor;
let reading = new AbortController();
const view = {
  messages: [],
  approvals: [], // The interrupts that wait for the staff.
  progress: "",
  problem: "",
  isSending: false, // Until the gateway has a message, a second one would cut off its request.
};

/** Start an AG-UI run in place of the one that is being read, and show its events. */
async function talk(input) {
  reading.abort();
  reading = new AbortController();
  try {
    for await (const event of run(AGENT_URL, { threadId, ...input }, reading.signal)) {
      apply(event);
      if (event.type !== "RUN_STARTED") render(); // Until the history comes, the chat looks empty.
    }
  } catch (error) {
    update({ problem: error.message, progress: "", isSending: false });
  }
}

function apply(event) {
  switch (event.type) {
    case "MESSAGES_SNAPSHOT": // The history, or the end of a partial reply that did not count.
      Object.assign(view, { messages: event.messages, isSending: false, problem: "" });
      break;
    case "TEXT_MESSAGE_START":
      Object.assign(view, { approvals: [], progress: "" });
      if (!view.messages.some((message) => message.id === event.messageId)) {
        view.messages.push({ id: event.messageId, role: "assistant", content: "" });
      }
      break;
    case "TEXT_MESSAGE_CONTENT":
      view.messages.find((message) => message.id === event.messageId).content += event.delta;
      break;
    case "CUSTOM":
      if (event.name === "runkeel.tool.progress") view.progress = event.value.text;
      if (event.name === "runkeel.tool.finished") view.progress = "";
      if (event.name === "runkeel.approval.decided") {
        view.approvals = view.approvals.filter(({ id }) => id !== event.value.approval_id);
      }
      break;
    case "RUN_FINISHED":
      Object.assign(view, { approvals: event.outcome.interrupts ?? [], progress: "" });
      // With no payload this decides nothing. The stream stays open until the staff have decided.
      if (view.approvals.length) resume("resolved");
      else followSuccessor(event.metadata?.runkeel.interrupted_by);
      break;
    case "RUN_ERROR":
      Object.assign(view, { approvals: [], progress: "", isSending: false });
      view.problem = event.message;
      break;
    case "RECONNECTING":
      view.problem = "The connection was lost. Trying again…";
      break;
  }
}

/** Go on with the turn of a message from another tab, if one took the place of this turn. */
function followSuccessor(runId) {
  if (!runId || runId === lastSuccessor) return;
  lastSuccessor = runId;
  talk({ messages: [] });
}

function resume(status) {
  talk({ messages: [], resume: view.approvals.map(({ id }) => ({ interruptId: id, status })) });
}

async function send(text) {
  const [photo] = element("photo").files;
  if (view.isSending || !(text || photo)) return;
  update({ isSending: true, problem: "" });
  const content = [{ type: "text", text: text || "Here is a photo." }];
  try {
    if (photo) content.push(await upload(photo));
  } catch (error) {
    update({ isSending: false, problem: `The photo was not sent: ${error.message}` });
    return;
  }
  element("composer").reset();
  const message = { id: newId(), role: "user", content };
  update({ messages: [...view.messages, message], approvals: [], progress: "Thinking" });
  scrollToEnd();
  // A new message interrupts the open turn, and so withdraws any approval that it waits for.
  await talk({ messages: [message] });
}

/** Store a photo, and return the part of a message that refers to it. */
async function upload(photo) {
  const query = new URLSearchParams({ filename: photo.name });
  const response = await request(`${UPLOADS_URL}?${query}`, { method: "POST", body: photo });
  const { url } = await response.json();
  previews.set(url, URL.createObjectURL(photo));
  return { type: "image", source: { type: "url", value: url } };
}

function update(changes) {
  Object.assign(view, changes);
  render();
}

// Whatever a customer or the model wrote goes into the page as text, and never as markup.
function render() {
  const { scrollHeight, scrollTop, clientHeight } = element("scroller");
  const wasAtEnd = scrollHeight - scrollTop - clientHeight < 40;
  renderMessages();
  element("welcome").hidden = view.messages.length > 0;
  element("approval").hidden = view.approvals.length === 0;
  for (const id of ["progress", "problem"]) {
    element(id).textContent = view[id];
    element(id).hidden = !view[id];
  }
  const [photo] = element("photo").files;
  element("attached").hidden = !photo;
  element("photo-name").textContent = photo?.name ?? "";
  element("send").disabled = view.isSending;
  if (wasAtEnd) scrollToEnd();
}

/** Touch only the bubbles that changed, so that a selection and a screen reader keep their place. */
function renderMessages() {
  const list = element("messages");
  view.messages.forEach((message, position) => {
    const bubble = list.children[position] ?? list.appendChild(document.createElement("div"));
    const shows = JSON.stringify([message.role, message.content]);
    if (bubble.shows === shows) return;
    Object.assign(bubble, { shows, className: `message ${message.role}`, dir: "auto" });
    const { content } = message;
    bubble.replaceChildren(...(Array.isArray(content) ? content.map(nodeOf) : [content]));
  });
  while (list.children.length > view.messages.length) list.lastChild.remove();
}

function nodeOf(part) {
  if (part.type === "text") return part.text;
  const src = previews.get(part.source.value);
  if (src) return Object.assign(document.createElement("img"), { src, alt: "Your photo" });
  return Object.assign(document.createElement("small"), { textContent: "Photo attached" });
}

function scrollToEnd() {
  element("scroller").scrollTop = element("scroller").scrollHeight;
}

function openChat(customer) {
  const key = `thread of ${customer.id}`;
  threadId = localStorage[key] ??= newId();
  element("name").textContent = customer.name;
  element("new-chat").onclick = () => {
    delete localStorage[key];
    location.reload();
  };
  element("chat").hidden = element("account").hidden = false;
  // With no message, the gateway sends the thread as it stands and whatever it waits for.
  talk({ messages: [] });
}

async function changeLogin(url) {
  await request(url, { method: "POST" });
  location.reload();
}

element("composer").onsubmit = (event) => {
  event.preventDefault();
  send(element("text").value.trim());
};
element("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  element("composer").requestSubmit();
};
element("attach").onclick = () => element("photo").click();
element("photo").onchange = render;
element("detach").onclick = () => {
  element("photo").value = "";
  render();
};
for (const button of element("suggestions").children) {
  button.onclick = () => send(button.textContent);
}
element("withdraw").onclick = () => resume("cancelled");
element("log-out").onclick = () => changeLogin("logout");
for (const button of document.querySelectorAll("[data-customer]")) {
  button.onclick = () => changeLogin(`login/${button.dataset.customer}`);
}

const customer = await (await request("me")).json();
if (customer) openChat(customer);
else element("login").hidden = false;
