// The open conversation's branches, and its source if it is one.

import { dialog, run } from "./dialog.js";
import { $, action, h, icon, show } from "./dom.js";
import { linkTo, on, state } from "./state.js";

// A branch's title names its source.
const prefix = "branch of ";

const merge = (name) => action(async () => {
  const { started } = await run({ name: "branch merge", args: [name] });
  location.hash = linkTo(started.conversation);
});

const row = (name, relation, branch) => h("div.row", null,
  icon("branch"),
  h("a.lines", { href: linkTo(name) }, h("strong", null, name), h("span.muted", null, relation)),
  h("button", { onclick: merge(branch), title: `Add a summary of ${branch} to its source` }, "Merge"));

function draw() {
  const rows = state.conversations.filter((c) => c.origin === "branch" && c.title === prefix + state.name).map((c) => row(c.name, "branch", c.name));
  if (state.info?.origin === "branch") rows.unshift(row(state.info.title.slice(prefix.length), "source", state.name));
  $("new-branch").hidden = !state.info;
  show($("branches"), rows.length ? rows : h("p.empty", null, "A branch tries another model or agent from here."));
}

function create() {
  const field = (label, attributes) => h("label", null, label, h("input", attributes));
  const onsubmit = action(async ({ target }) => {
    const { name, ...flags } = Object.fromEntries(new FormData(target));
    await run({ name: "branch", args: [name], flags });
    box.close();
    location.hash = linkTo(name);
  });
  const box = dialog("box", "New branch", h("form.fields", { onsubmit },
    field("Name", { name: "name", required: "", autofocus: "" }),
    field("Model", { name: "model", placeholder: "The same, or provider/model" }),
    field("Agent", { name: "agent", placeholder: "The same, or an agent's name" }),
    h("button.primary", null, "Create")));
}

export function startBranches() {
  $("new-branch").onclick = create;
  on("snapshot", draw);
  on("conversations", draw);
}
