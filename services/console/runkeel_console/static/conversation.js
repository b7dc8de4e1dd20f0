// Shows the reply of the first open turn as it is written. Without this it comes with its step.

const conversation = document.getElementById("conversation");
const NOTHING = { step: 0, text: "" };
let source = null;
let heard = NOTHING;

const isAtTheEnd = () => scrollY + innerHeight >= document.documentElement.scrollHeight - 80;

function draw() {
  const box = conversation.querySelector("[data-reply]");
  if (!box) return;
  const keepsUp = isAtTheEnd();
  box.hidden = !heard.text || heard.step <= Number(box.dataset.shownStep);
  box.querySelector(".text").textContent = box.hidden ? "" : heard.text;
  if (keepsUp && !box.hidden) box.scrollIntoView({ block: "nearest" });
}

// A browser has few connections for one host, so a tab that is out of sight gives its own up.
function listen() {
  const address = !document.hidden && conversation.querySelector("[data-reply]")?.dataset.reply;
  const isOfUse = address && source?.url.endsWith(address) && source.readyState !== source.CLOSED;
  if (source && !isOfUse) {
    source.close();
    [source, heard] = [null, NOTHING];
  }
  if (address && !source) {
    source = new EventSource(address);
    source.onmessage = (event) => {
      heard = JSON.parse(event.data);
      draw();
    };
  }
  draw();
}

new MutationObserver(listen).observe(conversation, { childList: true });
document.addEventListener("visibilitychange", listen);
listen();
