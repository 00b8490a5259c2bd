// Follows the open conversation, and takes up where it left off after a break.

import { sessionKey } from "./api.js";
import { $, toast } from "./dom.js";
import { absorb, end, on, state, tell } from "./state.js";

let socket;
let cursor = 0;
let delay = 0;
// A long conversation opens at its latest entries, unless the user has asked for them all.
const latest = 2000;
let whole = false;
// Frames carry their watch's id, since those of an earlier one may still be on their way.
let watching = 0;

function watch() {
  const wish = { type: "watch", id: String(++watching), conversation: state.name, after: cursor, last: cursor || whole ? 0 : latest };
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(wish));
}

function receive(frame) {
  if (frame.id !== String(watching)) return;
  if (frame.type === "snapshot") absorb(frame.snapshot, frame.partial);
  if (frame.type === "skipped") tell("skipped");
  if (frame.type === "draft") tell("draft", frame.html);
  if (frame.type === "error") {
    toast(frame.error, true);
    if (frame.status === 429) setTimeout(watch, 3000);
  }
  if (frame.type === "event") {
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
  on("opened", (all) => {
    [cursor, whole] = [0, all];
    watch();
  });
}
