// A unified diff, in colour.

import { h } from "./dom.js";
import { plain } from "./format.js";

const mostLines = 20000;

export function diff(text) {
  const lines = plain(text).split(/\r?\n/);
  // The lines that the hunk still has of the old file and the new. Within one, "--- x" is a removed line.
  let [old, fresh] = [0, 0];
  const kind = (line) => {
    const hunk = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(line);
    if (hunk) {
      [old, fresh] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
      return "hunk";
    }
    if (line[0] === "\\") return "same";
    if (old <= 0 && fresh <= 0) return "file";
    if (line[0] !== "+") old--;
    if (line[0] !== "-") fresh--;
    return { "+": "added", "-": "removed" }[line[0]] ?? "same";
  };
  return h("pre.diff", { tabindex: 0 },
    lines.slice(0, mostLines).map((line) => h(`span.${kind(line)}`, null, `${line}\n`)),
    lines.length > mostLines && h("span.hunk", null, `${lines.length - mostLines} more lines: see them with "aetheel fork diff"`));
}
