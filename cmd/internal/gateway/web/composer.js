// The box for messages and commands, with its suggestions.

import { api, command, post } from "./api.js";
import { say } from "./chat.js";
import { run } from "./dialog.js";
import { $, action, h, show } from "./dom.js";
import { linkTo, on, randomID, state, tell } from "./state.js";

const input = $("message");
const list = $("suggestions");
// What has been typed in each conversation and not sent.
const unsent = new Map();
// Each is {text, args, summary}, and its text begins with / or @.
let known = [];
let learning;
let offered = [];
let chosen = 0;
// A message keeps its id until it is accepted, so that sending it again cannot run it twice.
let attempt = {};

function suggest(typed) {
  offered = /^[/@]/.test(typed) ? known.filter((k) => k.text.toLowerCase().startsWith(typed.toLowerCase())) : [];
  choose(0);
}

function choose(i) {
  chosen = (i + offered.length) % offered.length;
  list.hidden = !offered.length;
  input.setAttribute("aria-activedescendant", list.hidden ? "" : `suggestion-${chosen}`);
  show(list, offered.map((k, n) => h("div", { id: `suggestion-${n}`, role: "option", "aria-selected": String(n === chosen), onclick: () => fill(`${k.text} `) },
    h("code", null, k.text, " ", h("span.muted", null, k.args)), h("span.muted", null, k.summary))));
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
}

function fill(text) {
  input.value = text;
  changed();
}

function changed() {
  unsent.set(state.name, input.value);
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
  suggest(input.value);
}

// obey reports whether the line was a command. The server knows which of them need no slash.
async function obey(line) {
  await learning;
  const first = line.split(/\s/, 1)[0].toLowerCase();
  if (!line.startsWith("/") && !known.some((k) => k.text.split(" ")[0] === `/${first}`)) return false;
  try {
    const outcome = await run({ line });
    if (outcome.started) location.hash = linkTo(outcome.started.conversation);
    else say(line, outcome);
    return true;
  } catch (error) {
    if (error.status === 404 && !/^\/\w+$/.test(first)) return false; // a sentence, or a path
    throw error;
  }
}

async function send() {
  const [name, typed, text] = [state.name, input.value, input.value.trim()];
  if (!text) return;
  if (!(await obey(text))) {
    if (attempt.text !== text) attempt = { text, id: randomID(12) };
    await post("messages", attempt);
    attempt = {};
    if (state.name === name) location.hash = linkTo(name);
    tell("changed");
  }
  unsent.delete(name);
  if (state.name === name) fill(input.value.replace(typed, "").trimStart()); // what was typed meanwhile stays
}

function press(event) {
  if (event.isComposing) return;
  const offer = offered[chosen];
  const enter = event.key === "Enter" && !event.shiftKey;
  if (offer && event.key === "ArrowDown") choose(chosen + 1);
  else if (offer && event.key === "ArrowUp") choose(chosen - 1);
  else if (offer && event.key === "Escape") suggest("");
  else if (offer && ((event.key === "Tab" && !event.shiftKey) || (enter && offer.text !== input.value))) fill(`${offer.text} `);
  else if (enter) $("composer").requestSubmit();
  else return;
  event.preventDefault();
}

async function learn() {
  const [commands, { report: agents }] = await Promise.all([api("GET", "commands"), command({ name: "team list" })]);
  known = [
    ...commands.map((c) => ({ text: `/${c.name}`, args: c.args, summary: c.summary })),
    ...agents.map((a) => ({ text: `@${a.name}`, summary: a.description })),
  ];
  if (document.activeElement === input) suggest(input.value);
}

export function startComposer() {
  $("composer").onsubmit = action(send);
  input.oninput = changed;
  input.onkeydown = press;
  input.onblur = () => suggest("");
  list.onmousedown = (event) => event.preventDefault(); // the focus stays in the box
  on("opened", () => {
    fill(unsent.get(state.name) ?? "");
    learning = action(learn)();
  });
}
