// Narrows the table of settings to the keys of a pasted sysctl or TuneD file. Nothing is sent.
"use strict";

{
  const MOST_NAMED = 20;
  const KEY = /^\s*(?:(?:sudo\s+)?sysctl\s+(?:-w\s+)?)?["']?-?(\w[\w-]*(?:[./][\w*-]+)+)\s*(?:=|$)/;

  // As in the catalogue, one interface's key has the entry of `neigh.default`.
  const keyOf = (line) =>
    KEY.exec(line)?.[1]
      .replaceAll("/", ".")
      .replace(/^(net\.ipv4\.neigh)\..+\.(?=\w+$)/, "$1.default.")
      .replace("net.nf_conntrack_max", "net.netfilter.nf_conntrack_max");

  function narrow(text, rows, status) {
    const keys = new Set(text.split(/[\r\n]+/).map(keyOf).filter(Boolean));
    for (const [key, row] of rows) row.hidden = keys.size > 0 && !keys.has(key);
    const others = [...keys].filter((key) => !rows.has(key));
    const named = others.slice(0, MOST_NAMED).join(", ") + (others.length > MOST_NAMED ? ", …" : "");
    let said = `The table has ${keys.size - others.length} of your ${keys.size}.`;
    if (others.length) said += ` Not listed: ${named}.`;
    if (!keys.size) said = text.trim() ? "No line of that is a setting, as in key = value." : "";
    status.textContent = said;
  }

  const box = document.querySelector(".rl-paste");
  if (box) {
    const all = [...document.querySelectorAll(".rl-settings tbody tr")];
    const rows = new Map(all.map((row) => [row.cells[0].textContent, row]));
    const status = box.querySelector("[role=status]");
    box.addEventListener("input", ({ target }) => narrow(target.value, rows, status));
    box.hidden = false;
  }
}
