// A chart with menus. The choice lives in the address; the chart, caption, table and CSV follow it.
// Menus with the same label share their choice.
"use strict";

(() => {
  const { element } = rpslab;
  const slug = (text) => text.toLowerCase().replace(/\W+/g, "-");

  function keepRows({ data, layout }, wanted) {
    layout.yaxis.categoryarray = layout.yaxis.categoryarray.filter(wanted);
    for (const trace of data) {
      const keep = trace.y.map(wanted);
      for (const key of ["x", "y", "text", "hovertext"]) {
        if (Array.isArray(trace[key])) trace[key] = trace[key].filter((_, i) => keep[i]);
      }
    }
  }

  function showRows(table, shown) {
    const all = [...table.tBodies[0].rows];
    all.forEach((row, i) => (row.hidden = !shown[i]));
    const rows = all.filter((row) => !row.hidden);
    for (const title of table.tHead.rows[0].cells) {
      const column = (row) => row.cells[title.cellIndex];
      title.hidden = rows.every((row) => !column(row).textContent);
      for (const row of rows) column(row).hidden = title.hidden;
    }
  }

  rpslab.explorerView = ({ figures, menus, keys, csv, pick, names }, controls, plot) => {
    const chart = plot.parentElement;
    const [caption, below] = [chart.previousElementSibling, chart.nextElementSibling];
    const said = caption.firstElementChild.appendChild(element("span", { className: "rl-choice" }));

    function stored(label, options) {
      const given = new URLSearchParams(location.search).getAll(slug(label));
      return options.filter((option) => given.includes(option));
    }

    function choose(label, values) {
      const address = new URL(location);
      address.searchParams.delete(slug(label));
      for (const value of values) address.searchParams.append(slug(label), value);
      history.pushState(null, "", address);
      dispatchEvent(new PopStateEvent("popstate")); // every chart with that menu follows
    }

    const selects = menus.map(({ label, options }) => {
      const choices = options.map((text) => new Option(text, text));
      const select = element("select", { ariaLabel: label }, ...choices);
      select.onchange = () => choose(label, [select.value]);
      controls.append(element("label", {}, label, select));
      return select;
    });

    // The first click picks one row and further clicks add to it. With none picked, all show.
    const pickable = [...new Set(names)];
    const picked = () => (pick ? stored(pick, pickable) : []);
    const toggled = (name) => pickable.filter((n) => picked().includes(n) !== (n === name));
    const button = (text, values) =>
      element("button", { type: "button", onclick: () => choose(pick, values()) }, text);
    const all = button("All", () => []);
    const chips = pickable.map((name) => button(rpslab.text(name), () => toggled(name)));
    if (pick) controls.append(element("div", { className: "rl-hints" }, pick, all, ...chips));

    function redraw() {
      const values = menus.map(({ label, options, start }) => stored(label, options)[0] ?? start);
      const [key, rows] = [values.join("\n"), picked()];
      const wanted = (name) => !rows.length || rows.includes(name);
      selects.forEach((select, i) => (select.value = values[i]));
      chips.forEach((chip, i) => (chip.ariaPressed = rows.includes(pickable[i])));
      all.ariaPressed = !rows.length;

      const choices = menus.map(({ label }, i) => `${label}: ${values[i]}`);
      if (rows.length) choices.push(`${pick}: ${rows.map(rpslab.text).join(", ")}`);
      said.textContent = `. ${choices.join(". ")}`;
      const shown = keys.map((each, i) => each === key && wanted(names?.[i]));
      showRows(below.querySelector("table"), shown);
      const text = csv.filter((_, line) => !line || shown[line - 1]).join("");
      below.querySelector("a[download]").href =
        `data:text/csv;charset=utf-8,${encodeURIComponent(text)}`;

      plot.hidden = !shown.includes(true);
      if (plot.hidden) return;
      const figure = structuredClone(figures[key]);
      if (pick) keepRows(figure, wanted);
      return rpslab.draw(plot, figure);
    }
    addEventListener("popstate", redraw);
    return redraw;
  };
})();
