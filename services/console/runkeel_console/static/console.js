// Keeps a page up to date. Every page also works without it.
"use strict";

const FASTEST_MS = 2000;
const served = new Map(); // Each live region's version, as the server last gave it.

// A region that holds a form names its version, so that typing is not thrown away.
const versionOf = (region) => region.dataset.live || region.innerHTML;

// Replacing a region would take away the text that somebody is about to copy from it.
function isBeingRead(region) {
  const selection = getSelection();
  return !region.dataset.live && !selection.isCollapsed && selection.containsNode(region, true);
}

function replace(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const opened = [...region.querySelectorAll("details[id]")].map((d) => [d.id, d.open]);
  // An input with an id is the same one in the fresh region, and keeps what is being typed in it.
  for (const input of region.querySelectorAll("input[id]")) {
    fresh.querySelector(`#${CSS.escape(input.id)}`)?.replaceWith(input);
  }
  region.replaceChildren(...fresh.childNodes);
  for (const [id, open] of opened) document.getElementById(id)?.toggleAttribute("open", open);
  if (!focused) return;
  if (focused.isConnected) return focused.focus({ preventScroll: true });
  const same = (each) =>
    each.tagName === focused.tagName &&
    each.href === focused.href &&
    each.parentElement.id === focused.parentElement?.id;
  const link = focused.matches("a, summary") && [...region.querySelectorAll("a, summary")].find(same);
  if (link) link.focus({ preventScroll: true });
}

function remember(root) {
  for (const region of root.querySelectorAll("[data-live]")) served.set(region.id, versionOf(region));
}

function update(page) {
  document.title = page.title;
  document.body.dataset.source = page.body.dataset.source;
  let isHeld = false;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const region = document.getElementById(fresh.id);
    if (!region || !page.contains(fresh) || served.get(fresh.id) === versionOf(fresh)) continue;
    if (isBeingRead(region)) {
      isHeld = true;
      continue;
    }
    served.set(fresh.id, versionOf(fresh));
    remember(fresh);
    replace(region, fresh);
  }
  return isHeld;
}

// Returns why a request did not bring the page. The console's own error page says why.
function causeOfFailure(request) {
  const cause = request.response?.getElementById("cause");
  if (cause) return cause.textContent;
  if (request.status === 0) return "The console does not answer. Trying again.";
  return `The console, or a proxy before it, answers with ${request.status}. Trying again.`;
}

function poll() {
  if (document.hidden) return setTimeout(poll, FASTEST_MS);
  const began = performance.now();
  const request = new XMLHttpRequest();
  request.open("GET", document.body.dataset.source);
  request.responseType = "document";
  request.timeout = 30000;
  request.onloadend = () => {
    const isGood = request.status === 200 && Boolean(request.response?.body.dataset.source);
    const hasEnded = request.status === 200 && new URL(request.responseURL).pathname === "/login";
    document.getElementById("held").hidden = !(isGood && update(request.response));
    document.getElementById("ended").hidden = !hasEnded;
    document.getElementById("offline").hidden = isGood || hasEnded;
    if (!isGood) document.querySelector("#offline span").textContent = causeOfFailure(request);
    // A page that is slow to make is asked for less often.
    const pause = Math.max(FASTEST_MS, Number(document.body.dataset.pause) * 1000);
    setTimeout(poll, Math.min(Math.max(pause, 5 * (performance.now() - began)), 60000));
  };
  request.send();
}

if (document.body.dataset.source) {
  remember(document);
  setTimeout(poll, Math.max(FASTEST_MS, Number(document.body.dataset.pause) * 1000));
}

// A command can take seconds to be confirmed: show that, and send it once.
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) return event.preventDefault();
  event.target.ariaBusy = "true";
  event.submitter?.classList.add("sending");
});

// A value of one line is in a box that wraps it. Enter neither adds a line nor sends the form.
addEventListener("keydown", (event) => {
  const isPlainEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (isPlainEnter && event.target.matches("textarea[data-one-line]")) event.preventDefault();
});

addEventListener("pageshow", (event) => event.persisted && location.reload());
