// The conversation, drawn from its events.

import { $, h, rendered, show } from "./dom.js";
import { showFork } from "./forks.js";
import { avatar, count, dotted, pill, plain, spent } from "./format.js";
import { on, open, state } from "./state.js";
import { showTranscript } from "./transcript.js";

// The pills of the tasks that have yet to end, by id.
const pills = new Map();
let pinned = true;

const speech = (who, html) => h("article.speech", null, avatar(who), h("div", null, h("h3", null, who), rendered(html)));
const note = (text, kind = "muted") => h(`p.note.${kind}`, null, text);
const verdicts = { once: "Approved", always: "Approved for this conversation", no: "Refused", expired: "The question expired", unattended: "There was nobody to ask" };

function mark(id, status) {
  const old = pills.get(id);
  if (!old || old.dataset.state === status) return;
  pills.set(id, pill(status));
  old.replaceWith(pills.get(id));
}

// Each returns what an event adds to the log, if anything.
const views = {
  requested: (e) => e.text && h("article.prompt", null, e.text),
  reply: (e) => e.html && speech("lead", e.html),
  message: (e) => e.html && speech(e.agent, e.html),
  task_started(e) {
    if (e.parent) return null; // the tree has those further down
    pills.set(e.task, pill(state.tasks.find((task) => task.id === e.task)?.status ?? "queued"));
    return h("button.handoff", { onclick: () => showTranscript(e.task, e.agent) },
      avatar(e.agent), h("strong", null, e.agent), h("span.muted", null, e.text.slice(0, 200)), pills.get(e.task));
  },
  task_ended(e) {
    mark(e.task, e.status);
    pills.delete(e.task);
    return e.error && e.status !== "cancelled" && note(`${e.agent}: ${e.error}`, "bad");
  },
  task_restarted: (e) => note(`${e.task} crashed: ${e.error}`),
  answered: (e) => note(e.text ? `You answered: ${e.text}` : verdicts[e.verdict]),
  result: (e) => (!e.chore || e.html) && h("div.result", null,
    e.html && speech("summary", e.html),
    e.status !== "done" && note(dotted(e.status.replace("_", " "), e.error), e.status === "cancelled" ? "muted" : "bad"),
    h("p.note.muted", null, dotted(spent(e), e.failed_tasks.length && `${count(e.failed_tasks.length, "task")} did not finish`),
      e.unmerged_forks.map((id) => h("button.link", { onclick: () => showFork(id) }, `Review ${id}`)))),
};

// say adds a command's output. It is not part of the conversation, so it goes when that is closed.
export function say(line, { text, warnings = [] }) {
  pinned = true;
  $("log").append(h("article.output", null, h("h3", null, line), h("pre", { tabindex: 0 }, plain([...warnings, text].join("\n").trim()))));
}

export function startChat() {
  const scroller = $("scroller");
  let top = 0;
  scroller.onscroll = () => {
    pinned = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40 || (pinned && scroller.scrollTop >= top);
    top = scroller.scrollTop;
  };
  const growth = new ResizeObserver(() => pinned && scroller.scrollTo(0, scroller.scrollHeight));
  for (const element of [scroller, $("log"), $("draft")]) growth.observe(element);

  on("opened", () => {
    [pinned, top] = [true, 0];
    pills.clear();
    show($("log"));
    show($("draft"));
  });
  on("skipped", () => show($("log"), h("p.note", null, h("button.link", { onclick: () => open(state.name, true) }, "Show earlier messages"))));
  on("event", (e) => {
    if (e.type === "reply") show($("draft"));
    const view = views[e.type]?.(e);
    if (view) $("log").append(view);
  });
  on("draft", (html) => show($("draft"), html && speech("lead", html)));
  on("snapshot", () => state.tasks.forEach((task) => mark(task.id, task.status)));
}
