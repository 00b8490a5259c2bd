// What one agent was told, did and said.

import { api } from "./api.js";
import { dialog } from "./dialog.js";
import { action, h, rendered, show } from "./dom.js";
import { count, dotted, pill, plain, spent } from "./format.js";
import { isLive, state } from "./state.js";

const refreshEvery = 1500;
// A long transcript opens at its latest steps.
const latest = 500;

const fold = (title, text) => h("details", null,
  h("summary", null, h("strong", null, title), h("span.muted", null, plain(text.slice(0, 200)))), h("pre", null, plain(text)));

// readable lays out a call's arguments, which a model may have written as anything.
function readable(args) {
  try {
    const entries = Object.entries({ ...JSON.parse(args) }).map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
    return args.trimStart().startsWith("{") ? entries.sort((a, b) => a.length - b.length).join("\n") : args;
  } catch {
    return args;
  }
}

function step({ role, text, html, calls = [], images }) {
  if (role === "tool") return fold("Result", text);
  if (role === "user") return h("p.told", null, plain(text), images && ` [${count(images, "image")}]`);
  return [html && rendered(html), calls.map((call) => fold(call.name, readable(call.args)))];
}

function facts(task) {
  const rows = {
    Status: pill(task.status),
    Model: task.model && `${task.model} (${task.model_source})`,
    Fork: task.fork?.replaceAll("_", " "),
    Spent: spent(task),
    Restarts: task.restarts,
    Error: task.error,
  };
  return h("dl", null, Object.entries(rows).map(([name, value]) => value && [h("dt", null, name), h("dd", null, value)]));
}

// id is a task's, or the conversation's name for its lead.
export function showTranscript(id, agent) {
  const body = h("div.transcript");
  const sheet = dialog("sheet", dotted(agent, id !== state.name && id), body);
  let whole = false;
  const find = () => (id === state.name ? state.lead : state.tasks.find((task) => task.id === id));
  async function draw() {
    const query = whole ? "" : `?last=${latest + 1}`;
    const steps = await api("GET", `transcripts/${encodeURIComponent(id)}${query}`);
    const cut = query && steps.length > latest;
    const earlier = h("button.link", { onclick: action(() => ((whole = true), draw())) }, "Show earlier steps");
    const task = find();
    show(body, task && facts(task), cut && h("p.note", null, earlier), steps.slice(cut ? 1 : 0).map(step));
  }
  // The next look is timed from the end of this one, so that slow ones do not pile up.
  async function refresh() {
    if (!sheet.open) return;
    const task = find();
    const again = !task || isLive(task);
    await action(draw)();
    if (again) setTimeout(refresh, refreshEvery);
  }
  refresh();
}
