// Modal windows, and the approval that a command may ask for.

import { command } from "./api.js";
import { h, icon } from "./dom.js";
import { plain } from "./format.js";
import { tell } from "./state.js";

// dialog opens a window, which leaves the page when it closes. kind is "sheet", for something long, or "box".
export function dialog(kind, title, body, buttons) {
  const close = h("button.icon", { "aria-label": "Close", onclick: () => element.close() }, icon("close"));
  const element = h(`dialog.${kind}`, { closedby: "any", "aria-label": title },
    h("header", null, h("h2", null, title), close),
    h("div.body", { tabindex: kind === "sheet" && 0 }, body),
    buttons && h("footer", null, buttons));
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  return element;
}

export function confirm(title, text, verb) {
  const box = dialog("box", title, h("p", null, plain(text)), [
    h("button", { onclick: () => box.close(), autofocus: "" }, "Cancel"),
    h("button.primary", { onclick: () => box.close("yes") }, verb),
  ]);
  return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue === "yes")));
}

// run is `command` for what the user has asked for: it puts any approval to them, and then has the page catch up.
export async function run(invocation) {
  try {
    const outcome = await command(invocation);
    tell("changed");
    return outcome;
  } catch (error) {
    const reason = error.question?.reason;
    if (!reason) throw error;
    if (!(await confirm("This needs your approval", `It ${reason}`, "Approve"))) throw new Error("Nothing was changed.");
    return run({ ...invocation, approve: reason });
  }
}
