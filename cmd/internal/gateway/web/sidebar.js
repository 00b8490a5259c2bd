// The list of conversations.

import { api } from "./api.js";
import { $, h, show } from "./dom.js";
import { ago, dotted } from "./format.js";
import { linkTo, on, state, tell } from "./state.js";

const refreshEvery = 5000;

// label is what a conversation is called. All branches of one source have the same title, so they go by name.
export const label = (c) => (c.origin === "branch" ? c.name : c.title || c.name);

function row(c) {
  const status = c.name === state.name && state.info ? state.info.state : c.state;
  return h("a.conversation", { href: linkTo(c.name), "aria-current": location.hash === linkTo(c.name) && "page" },
    h("span.name", null, label(c)),
    status !== "idle" && h("span.dot", { "data-state": status, role: "img", "aria-label": status, title: status }),
    h("span.muted", null, dotted(c.origin === "http" ? "web" : c.origin, c.group, ago(c.updated))));
}

function draw() {
  const words = $("filter").value.toLowerCase();
  const shown = state.conversations.filter((c) => `${c.name} ${c.title} ${c.origin}`.toLowerCase().includes(words));
  show($("conversations"), shown.length ? shown.map(row) : h("p.empty", null, words ? "None matches." : "No conversations yet."));
}

async function refresh() {
  if (document.hidden) return;
  state.conversations = await api("GET", "conversations?limit=200").catch(() => state.conversations);
  tell("conversations");
}

export function startSidebar() {
  $("filter").oninput = draw;
  on("conversations", draw);
  on("snapshot", draw);
  on("changed", refresh);
  addEventListener("hashchange", draw);
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, refreshEvery);
  refresh();
}
