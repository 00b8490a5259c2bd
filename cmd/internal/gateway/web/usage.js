// What model calls have cost.

import { command } from "./api.js";
import { h } from "./dom.js";
import { amount, count, dollars, dotted, spent } from "./format.js";

const shownPeriods = 30;
const nothing = { calls: 0, input_tokens: 0, output_tokens: 0, cost_usd: 0 };
let period = "day";

const usage = async (by) => (await command({ name: "usage", flags: { by } })).report;
const describe = (row) => dotted(row.key, count(row.calls, "call"), spent(row));

// everyDay adds the days on which nothing was spent, up to today or the server's today, whichever is later.
function everyDay(rows) {
  const now = new Date();
  const today = Math.max(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()), Date.parse(rows.at(-1).key));
  return Array.from({ length: shownPeriods }, (_, i) => {
    const key = new Date(today - (shownPeriods - 1 - i) * 86400e3).toISOString().slice(0, 10);
    return rows.find((row) => row.key === key) ?? { ...nothing, key };
  });
}

// roundUp gives the scale a top that halves well.
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(n || 1));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= n);
}

function columns(rows, { size, word }) {
  const peak = roundUp(Math.max(...rows.map(size)));
  return h("div.chart", null,
    h("div.scale.muted", null, [peak, peak / 2, 0].map((n) => h("span", null, word(n)))),
    h("div.columns", null, rows.map((row) => h("div", { "--share": size(row) / peak || 0, role: "img", "aria-label": describe(row), title: describe(row) }))),
    h("div.axis.muted", null, h("span", null, rows[0].key), rows.length > 1 && h("span", null, rows.at(-1).key)));
}

function bars(title, rows, { size, word }) {
  const peak = Math.max(...rows.map(size));
  return h("section.card", null, h("h2", null, title), rows.map((row) =>
    h("div.bar", { "--share": size(row) / peak || 0, title: describe(row) }, h("span", null, row.key), h("strong", null, word(size(row))))));
}

export async function usageReport(redraw) {
  const [total, models, agents] = await Promise.all([period, "model", "agent"].map(usage));
  if (!total.calls) return h("p.empty", null, "No model has been called yet.");
  // Local models are free, so where nothing has a cost the charts show tokens.
  const measure = total.cost_usd
    ? { name: "Cost", size: (row) => row.cost_usd, word: dollars }
    : { name: "Tokens", size: (row) => row.input_tokens + row.output_tokens, word: amount };
  const figure = (name, value, remark) => h("div.card.figure", null, h("span.muted", null, name), h("strong", null, value), remark && h("span.muted", null, remark));
  const choice = (by) => h("button", { "aria-pressed": String(by === period), onclick: () => { period = by; redraw(); } }, by);
  return [
    h("div.cards", null,
      figure("Cost, in all", dollars(total.cost_usd)),
      figure("Model calls", amount(total.calls)),
      figure("Input tokens", amount(total.input_tokens), total.cached_tokens > 0 && `${Math.round((100 * total.cached_tokens) / total.input_tokens)}% cached`),
      figure("Output tokens", amount(total.output_tokens))),
    h("section.card", null,
      h("h2", null, `${measure.name} by ${period}`, h("span.choices", null, ["day", "week", "month"].map(choice))),
      columns(period === "day" ? everyDay(total.rows) : total.rows.slice(-shownPeriods), measure)),
    h("div.cards.wide", null, bars("By model", models.rows, measure), bars("By agent", agents.rows, measure)),
  ];
}
