// The forks that hold unmerged changes in the open conversation's project.

import { command } from "./api.js";
import { confirm, dialog, run } from "./dialog.js";
import { diff } from "./diff.js";
import { $, action, h, icon, show, toast } from "./dom.js";
import { count, dotted, pill } from "./format.js";
import { on, state } from "./state.js";

let forks = [];

export function showFork(id) {
  action(async () => {
    const { text } = await command({ name: "fork diff", args: [id] });
    const finish = async (name) => {
      toast((await run({ name, args: [id] })).text);
      sheet.close();
    };
    const drop = async () => (await confirm(`Drop ${id}?`, "Its changes will be discarded.", "Drop")) && finish("fork drop");
    await refresh(); // the task may have ended since the list was fetched
    const live = forks.some((fork) => fork.id === id && fork.status === "live");
    const sheet = dialog("sheet", `Changes in ${id}`, diff(text), !live && [
      h("button", { onclick: action(drop) }, "Drop"),
      h("button.primary", { onclick: action(() => finish("fork merge")) }, "Merge"),
    ]);
  })();
}

const row = (fork) => h("button.row", { onclick: () => showFork(fork.id), "data-fork": fork.id },
  icon("file"),
  h("span.lines", null, h("strong", null, fork.files.slice(0, 5).join(", ")), h("span.muted", null, dotted(fork.agent, fork.id, count(fork.files.length, "file")))),
  pill(fork.status === "done" ? "kept" : fork.status));

async function refresh() {
  const name = state.name;
  const { report, problem } = await command({ name: "fork list" }).catch((error) => ({ report: [], problem: error.message }));
  if (name !== state.name) return;
  forks = report.filter((fork) => fork.files.length);
  show($("forks"), forks.length ? forks.map(row) : h("p.empty", null, problem ?? "None."));
}

export function startForks() {
  on("opened", refresh);
  on("changed", refresh);
}
