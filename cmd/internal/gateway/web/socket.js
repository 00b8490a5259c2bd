// Follows the open conversation, and takes up where it left off after a break.

import { sessionKey } from "./api.js";
import { $, toast } from "./dom.js";
import { absorb, end, on, state, tell } from "./state.js";

let socket;
let cursor = 0;
let delay = 0;

function watch() {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "watch", conversation: state.name, after: cursor }));
}

function receive(frame) {
  if (frame.conversation !== state.name) return;
  if (frame.type === "snapshot") absorb(frame.snapshot, frame.partial);
  if (frame.type === "draft") tell("draft", frame.html);
  if (frame.type === "error") {
    toast(frame.error, true);
    if (frame.status === 429) setTimeout(watch, 3000);
  }
  if (frame.type === "event" && frame.event.seq > cursor) {
    cursor = frame.event.seq;
    if (frame.event.type === "task_ended") end(frame.event);
    tell("event", { ...frame.event, html: frame.html });
  }
}

function connect() {
  socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws`, ["aetheel", `key.${sessionKey()}`]);
  socket.onmessage = ({ data }) => receive(JSON.parse(data));
  socket.onopen = () => {
    delay = 0;
    $("offline").hidden = true;
    watch();
  };
  socket.onclose = () => {
    $("offline").hidden = false;
    tell("draft", "");
    delay = Math.min(2 * delay + 250, 8000);
    setTimeout(connect, delay);
  };
}

export function follow() {
  connect();
  on("opened", () => {
    cursor = 0;
    watch();
  });
}
