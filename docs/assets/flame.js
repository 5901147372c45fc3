// The flame graph's controls: which profile, zoom, and search. Plotly's icicle trace draws it.
"use strict";

(() => {
  const { element } = rpslab;
  const CHARACTER = 6.2; // pixels, at the figure's font size
  const [MATCH, CURSOR, UNCHANGED] = ["#e07be0", "#ffe45c", "#d7d7d7"];
  const [CHEAPER, DEARER] = [[70, 160, 230], [235, 105, 80]];
  const KEY =
    "Each box is a function, as wide as its share of the CPU time. Under it are those that it " +
    "calls. Orange ones are the kernel's, and blue ones the server's own.";
  const DIFFERENCE_KEY =
    "Blue functions cost less per request after the change, and red ones more, over all their " +
    "callers. Grey ones moved no more than noise would.";
  const HELP = "Point at a box to read it, and click to zoom. Or use the arrows, Enter and Escape.";

  // The share of samples with a match anywhere in the stack, from the tree before it was pruned.
  function matchedShare({ names, name, parent, samples }, matches) {
    const hit = names.map(matches);
    const covered = [false];
    let total = 0;
    for (let node = 1; node < name.length; node++) {
      if (hit[name[node]] && !covered[parent[node]]) total += samples[node];
      covered[node] = hit[name[node]] || covered[parent[node]];
    }
    return total / samples[0];
  }

  // Any part of a name, or the whole of one in quotes; | separates alternatives. /…/ is a pattern.
  function matcher(query) {
    try {
      const pattern = new RegExp(query.match(/^\/(.+)\/$/)[1], "i");
      return (name) => pattern.test(name);
    } catch {
      const terms = query.toLowerCase().split("|").map((term) => term.trim()).filter(Boolean);
      return (name) => terms.some((term) => `"${name.toLowerCase()}"`.includes(term));
    }
  }

  // From -1 (gone) to 1 (new).
  function changeColour(move) {
    const [red, green, blue] = move < 0 ? CHEAPER : DEARER;
    const mix = (part) => Math.round(215 + (part - 215) * (0.35 + 0.65 * Math.abs(move)));
    return move ? `rgb(${mix(red)},${mix(green)},${mix(blue)})` : UNCHANGED;
  }

  const escape = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;");
  const unescape = (text) => text.replace(/&lt;/g, "<").replace(/&gt;/g, ">").replace(/&amp;/g, "&");

  // Plotly shrinks a name until it fits; cutting it short keeps it readable.
  function fitted(name, pixels) {
    const room = Math.floor((pixels - 8) / CHARACTER);
    if (room < 4) return "";
    return escape(name.length <= room ? name : `${name.slice(0, room - 1)}…`);
  }

  function depthBelow(trace, level) {
    const depth = new Map([[level, 1]]);
    trace.parents.forEach((parent, node) => {
      if (depth.has(parent)) depth.set(trace.ids[node], depth.get(parent) + 1);
    });
    return Math.max(...depth.values());
  }

  rpslab.flameView = ({ profiles, frames, rowHeight, changes }, controls, plot) => {
    let shown = profiles[0];
    let zoomed = []; // as names from the root, so that it carries over to the other profile
    let cursor = null; // the node that the keyboard is on
    let difference = false;
    let listening = false;

    const trace = () => shown.figure.data[0];
    const parentOf = (node) => Number(trace().parents[node]);
    const childrenOf = (node) => trace().ids.map(Number).filter((n) => n && parentOf(n) === node);
    const pathTo = (node) => (node ? [...pathTo(parentOf(node)), trace().labels[node]] : []);
    const level = () =>
      zoomed.reduce(
        (node, name) => childrenOf(node).find((child) => trace().labels[child] === name) ?? node,
        0,
      );

    const button = (text, change) =>
      element("button", { type: "button", onclick: () => (change(), redraw()) }, text);
    const show = (profile) => ([shown, cursor, detail.textContent] = [profile, null, HELP]);
    const tabs = profiles.map((each) => button(each.name, () => show(each)));
    const compare = button("Difference", () => (difference = !difference));
    const reset = button("Reset zoom", () => (zoomed = []));
    const search = element("input", {
      type: "search",
      placeholder: 'Search: part, "whole", this|that',
      ariaLabel: "Search frames",
      oninput: () => redraw(),
    });
    const hints = frames.map((frame) =>
      button(frame, () => (search.value = search.value === `"${frame}"` ? "" : `"${frame}"`)),
    );
    const status = element("p", { className: "rl-status", role: "status" });
    // In place of a tooltip, which a long name or a narrow screen would cut off.
    const detail = element("p", { className: "rl-detail", ariaLive: "polite" }, HELP);
    controls.append(element("div", { className: "rl-tabs" }, ...tabs));
    controls.append(...(changes ? [compare] : []), search, reset);
    if (hints.length) controls.append(element("div", { className: "rl-hints" }, "Look for", ...hints));
    controls.append(status);
    plot.parentElement.append(element("div", {}, plot, detail));

    function describe(node) {
      const { labels, values } = trace();
      const name = unescape(labels[node]);
      const [before, after] = (changes?.[name] ?? []).map((ns) => Math.round(ns).toLocaleString("en"));
      const cost = before ? ` Over all its callers: ${before} → ${after} ns per request.` : "";
      const share = ((100 * values[node]) / values[0]).toFixed(1);
      detail.replaceChildren(element("b", {}, name), `: ${share}% of samples in ${shown.name}.${cost}`);
    }

    function zoom(node) {
      zoomed = pathTo(node === level() ? parentOf(node) : node);
      describe(node);
      redraw().then(() => plot.scrollIntoView({ block: "nearest" }));
    }

    plot.tabIndex = 0;
    plot.onkeydown = (event) => {
      const node = cursor ?? level();
      const beside = node === level() ? [node] : childrenOf(parentOf(node));
      const moves = {
        ArrowDown: childrenOf(node).sort((a, b) => trace().values[b] - trace().values[a])[0],
        ArrowUp: node === level() ? node : parentOf(node),
        ArrowLeft: beside[beside.indexOf(node) - 1],
        ArrowRight: beside[beside.indexOf(node) + 1],
      };
      if (event.key === "Enter") zoom(node);
      else if (event.key === "Escape") reset.click();
      else if (event.key in moves) describe((cursor = moves[event.key] ?? node)), redraw();
      else return;
      event.preventDefault();
    };

    async function redraw() {
      const figure = structuredClone(shown.figure);
      const [drawn] = figure.data;
      const [names, root, { colors }] = [drawn.labels.map(unescape), level(), drawn.marker];
      const scale = plot.clientWidth / drawn.values[root];
      drawn.level = String(root);
      drawn.text = names.map((name, node) => fitted(name, drawn.values[node] * scale));
      Object.assign(drawn, { textinfo: "text", hoverinfo: "none", hovertemplate: null });
      delete figure.layout.uniformtext;
      figure.layout.height = Math.max(rowHeight * depthBelow(drawn, drawn.level), 2 * rowHeight);
      drawn.marker.line.color = rpslab.colour("paper");

      status.textContent = difference ? DIFFERENCE_KEY : KEY;
      if (difference) names.forEach((name, n) => (colors[n] = changeColour(changes[name]?.[2])));
      if (search.value.trim()) {
        const matches = matcher(search.value.trim());
        names.forEach((name, node) => node && matches(name) && (colors[node] = MATCH));
        const shares = profiles.map(
          ({ name, tree }) => `${(100 * matchedShare(tree, matches)).toFixed(1)}% in ${name}`,
        );
        status.textContent = `Samples matched: ${shares.join(", ")}.`;
      }
      if (cursor !== null) colors[cursor] = CURSOR;
      tabs.forEach((tab, i) => (tab.ariaPressed = profiles[i] === shown));
      compare.ariaPressed = difference;
      reset.disabled = !zoomed.length;
      await rpslab.draw(plot, figure);
      if (listening) return;
      listening = true;
      plot.on("plotly_hover", ({ points: [point] }) => describe(Number(point.id)));
      // False tells plotly that we have zoomed, and it must not.
      plot.on("plotly_icicleclick", ({ points: [point] }) => (zoom(Number(point.id)), false));
    }
    return redraw;
  };
})();
