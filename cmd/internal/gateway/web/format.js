// Wording numbers, times and names.

import { h } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const amount = (n) => compact.format(n);
export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export function spent(usage) {
  const tokens = usage.input_tokens + usage.output_tokens;
  return dotted(tokens && `${amount(tokens)} tokens`, usage.cost_usd && dollars(usage.cost_usd));
}

export function duration(seconds) {
  const s = Math.floor(seconds);
  return s < 60 ? `${s}s` : s < 3600 ? `${Math.floor(s / 60)}m ${s % 60}s` : `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h`;
  return new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

// plain shows the characters that would hide or reorder the text around them.
export const plain = (text) => text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g, "\ufffd");

export const pill = (state) => h("span.pill", { "data-state": state }, state.replaceAll("_", " "));

// avatar gives each agent a colour of its own.
export function avatar(agent) {
  const letters = [...agent];
  const hue = agent === "lead" ? 280 : letters.reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 360, 7);
  return h("span.avatar", { "--hue": hue, "aria-hidden": "true" }, letters[0]?.toUpperCase());
}
