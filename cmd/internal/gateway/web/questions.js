// The approvals and questions that wait for the user.

import { post } from "./api.js";
import { diff } from "./diff.js";
import { $, action, h } from "./dom.js";
import { avatar, plain } from "./format.js";
import { on, state } from "./state.js";

// The cards on the page, by question. Each is made once, so that it keeps what has been typed in it.
const cards = new Map();

function approval(q, verdict) {
  return [
    q.tool === "Merge" ? diff(q.text) : h("pre", { tabindex: 0 }, plain(q.text)),
    h("p.muted", null, plain(q.reason ?? ""), q.always && ` · “Always” allows ${plain(q.always.join(", "))} in this ${q.host ? "project" : "conversation"}`),
    h("div.buttons", null,
      h("button.primary", { onclick: verdict("once") }, "Approve"),
      q.always && h("button", { onclick: verdict("always") }, "Always"),
      h("button", { onclick: verdict("no") }, "Refuse")),
  ];
}

function inquiry(q, verdict) {
  const text = h("input", { "aria-label": "Your answer", placeholder: "Your answer", required: "" });
  return [
    h("p.asked", null, plain(q.text)),
    h("form.buttons", { onsubmit: action(() => post("answers", { question: q.question, text: text.value })) },
      text, h("button.primary", null, "Answer"), h("button", { type: "button", onclick: verdict("no") }, "Decline")),
  ];
}

function card(q) {
  const verdict = (verdict) => action(() => post("answers", { question: q.question, verdict }));
  const wish = !q.tool ? "asks" : q.tool === "Merge" ? "wants to merge" : `wants to use ${q.tool}`;
  return h("section.question", null, h("h3", null, avatar(q.agent), `${q.agent} ${wish}`), (q.tool ? approval : inquiry)(q, verdict));
}

export function startQuestions() {
  on("snapshot", () => {
    for (const [id, element] of cards) {
      if (state.questions.some((q) => q.question === id)) continue;
      if (element.contains(document.activeElement)) $("message").focus();
      element.remove();
      cards.delete(id);
    }
    for (const q of state.questions) {
      if (!cards.has(q.question)) cards.set(q.question, $("questions").appendChild(card(q)));
    }
  });
}
