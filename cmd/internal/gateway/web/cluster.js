// The nodes of the cluster.

import { command } from "./api.js";
import { h } from "./dom.js";
import { count, dotted, pill } from "./format.js";

// clusterReport fails outside a cluster.
export async function clusterReport() {
  const { report } = await command({ name: "cluster status" });
  return h("div.cards.wide", null, report.map((node) => h("section.card.figure", null,
    h("h2", null, node.node, pill(node.state)),
    h("strong", null, count(node.conversations, "conversation")),
    h("span.muted", null, dotted(node.address, `seen at ${new Date(node.seen).toLocaleTimeString()}`)))));
}
