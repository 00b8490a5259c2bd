// The frame around it all: which view is shown, its heading, and the drawers of a narrow screen.

import { post, signOut } from "./api.js";
import { clusterReport } from "./cluster.js";
import { run } from "./dialog.js";
import { $, action, h, show } from "./dom.js";
import { dotted } from "./format.js";
import { label } from "./sidebar.js";
import { on, open, randomID, state, tell } from "./state.js";
import { usageReport } from "./usage.js";

const refreshEvery = 10000;
const reports = new Map([
  ["#/usage", { title: "Usage", subtitle: "Every model call on this store", draw: usageReport }],
  ["#/cluster", { title: "Cluster", subtitle: "The nodes that share this store", draw: clusterReport }],
]);

function drawHeading() {
  const { info } = state;
  const { title, subtitle } = reports.get(location.hash)
    ?? (info ? { title: label(info), subtitle: dotted(info.name, info.project.split("/").pop()) } : { title: "New conversation", subtitle: "" });
  show($("title"), title);
  show($("subtitle"), subtitle);
  document.title = dotted(state.questions.length && "Waiting for you", title, "Aetheel");
  $("cancel").hidden = !info || info.state === "idle";
  $("resume").hidden = info?.state !== "stopped";
}

async function drawReport() {
  const report = reports.get(location.hash);
  if (!report || document.hidden) return;
  const content = await report.draw(drawReport).catch((error) => h("p.empty", null, error.message));
  if (report === reports.get(location.hash)) show($("report"), content);
}

function drawer(name) {
  const previous = $("app").dataset.drawer;
  $("app").dataset.drawer = name;
  document.querySelector("main").inert = Boolean(name);
  if (name) $(name).querySelector("a, button:not([hidden])")?.focus();
  else if (previous) $(`open-${previous}`).focus();
}

function named() {
  try {
    return decodeURIComponent(/^#\/c\/(.+)/.exec(location.hash)?.[1] ?? "");
  } catch {
    return "";
  }
}

function route() {
  const report = reports.has(location.hash);
  $("app").dataset.view = report ? "report" : "chat";
  drawer("");
  show($("report"));
  if (!state.name || (!report && named() !== state.name)) open(named() || `web-${randomID(4)}`);
  if (report) $("report").focus();
  else if (matchMedia("(pointer: fine), (pointer: none)").matches) $("message").focus(); // a phone's keyboard would cover the page
  drawHeading();
  drawReport();
}

export function startShell() {
  $("cancel").onclick = action(() => run({ name: "cancel" }));
  $("resume").onclick = action(() => post("resume", {}));
  $("sign-out").onclick = action(signOut);
  $("open-sidebar").onclick = () => drawer("sidebar");
  $("open-panel").onclick = () => drawer("panel");
  $("scrim").onclick = () => drawer("");
  $("sidebar").onclick = ({ target }) => target.closest("a") && drawer("");
  addEventListener("keydown", ({ key, target }) => key === "Escape" && !target.closest("dialog") && drawer(""));
  addEventListener("hashchange", route);
  matchMedia("(width > 1100px)").onchange = () => drawer("");
  on("snapshot", drawHeading);

  // A conversation's past arrives all at once, and needs only one look at what it has changed.
  let settling;
  on("event", ({ type }) => {
    if (type !== "result" && type !== "task_ended") return;
    settling ??= setTimeout(() => {
      settling = null;
      tell("changed");
    }, 600);
  });

  setInterval(drawReport, refreshEvery);
  route();
  clusterReport().then(() => ($("to-cluster").hidden = false), () => {});
}
