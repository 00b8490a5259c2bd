// The live tree of agents.

import { run } from "./dialog.js";
import { $, action, h, icon, show } from "./dom.js";
import { avatar, dotted, duration, pill, spent } from "./format.js";
import { isLive, on, state } from "./state.js";
import { showTranscript } from "./transcript.js";

function node(task, id, below) {
  const cancellable = task !== state.lead && isLive(task);
  return h("li", null,
    h("div.task", { "data-task": id },
      h("button.about", { onclick: () => showTranscript(id, task.agent), title: "Show the transcript" },
        avatar(task.agent),
        h("span.who", null, h("strong", null, task.agent), pill(task.status), task.tool && h("code", null, task.tool)),
        task.text && h("span.what", null, task.text),
        (task.trouble || task.error) && h("span.what.bad", null, task.trouble || task.error),
        h("span.muted", null, dotted(task.model, task.model_source)),
        h("span.muted", null, dotted(task.seconds >= 1 && duration(task.seconds), spent(task)))),
      cancellable && h("button.icon", { onclick: action(() => run({ name: "cancel", args: [id] })), "aria-label": `Cancel ${task.agent}`, title: "Cancel" }, icon("close"))),
    below.length > 0 && h("ul", null, below));
}

function draw() {
  const working = state.tasks.filter(isLive).length;
  $("team-count").textContent = working ? `${working} at work` : "";
  if (!state.lead) return show($("tree"), h("p.empty", null, "Agents appear here as they start."));
  const children = Map.groupBy(state.tasks, (task) => task.parent);
  const under = (parent) => (children.get(parent) ?? []).map((task) => node(task, task.id, under(task.id)));
  show($("tree"), h("ul", null, node(state.lead, state.name, under(""))));
}

export const startTree = () => on("snapshot", draw);
