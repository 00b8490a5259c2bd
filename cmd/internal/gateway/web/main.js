// Signs in, and starts each part of the page.

import { sessionKey, signIn } from "./api.js";
import { startBranches } from "./branches.js";
import { startChat } from "./chat.js";
import { startComposer } from "./composer.js";
import { $ } from "./dom.js";
import { startForks } from "./forks.js";
import { startQuestions } from "./questions.js";
import { startShell } from "./shell.js";
import { startSidebar } from "./sidebar.js";
import { follow } from "./socket.js";
import { startTree } from "./tree.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
$("theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
};

function complain(error, ifRefused) {
  $("sign-in-error").textContent = error.status === 401 ? ifRefused : error.message;
}

async function enter() {
  const link = /^#link=(.+)/.exec(location.hash)?.[1];
  if (link) {
    history.replaceState(null, "", "/");
    await signIn(link).catch((error) => complain(error, "That link has expired."));
  }
  if (sessionKey()) return;
  const form = $("sign-in");
  form.hidden = false;
  $("token").focus();
  await new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      signIn($("token").value.trim()).then(resolve, (error) => complain(error, "That is not the token."));
    };
  });
  form.remove();
}

await enter();
$("app").hidden = false;
for (const start of [follow, startSidebar, startChat, startComposer, startQuestions, startTree, startForks, startBranches, startShell]) start();
