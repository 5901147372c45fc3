// Draws the figures that rpslab.views leaves in a page, as <div class="rl-chart"> with a JSON spec.
// Everything arrives through <script> elements, not fetch, so the site also works from file://.
"use strict";

const rpslab = (window.rpslab = {
  assets: new URL(".", document.currentScript.src),
  specs: {}, // filled by the files that hold specs too large for the page
});

rpslab.colour = (name) => getComputedStyle(document.body).getPropertyValue(`--rl-${name}`);

rpslab.element = (tag, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

// Names are escaped for plotly; a parsed document gives their text back and runs nothing.
rpslab.text = (name) => new DOMParser().parseFromString(name, "text/html").body.textContent;

(() => {
  const { element } = rpslab;
  const NARROW = 540; // pixels
  const loading = new Map();
  const views = new Map(); // each mounted chart's redraw function

  function load(path) {
    if (!loading.has(path)) {
      const src = new URL(path, rpslab.assets);
      const done = new Promise((onload, fail) => {
        const onerror = () => fail(new Error(`cannot load ${path}`));
        document.head.append(element("script", { src, onload, onerror }));
      });
      loading.set(path, done);
    }
    return loading.get(path);
  }

  function wearTheme(layout) {
    const [ink, paper] = ["ink", "paper"].map(rpslab.colour);
    const theme = layout.template.layout;
    theme.font = { ...theme.font, color: ink, family: getComputedStyle(document.body).fontFamily };
    theme.paper_bgcolor = theme.plot_bgcolor = "rgba(0,0,0,0)";
    theme.hoverlabel = { ...theme.hoverlabel, bgcolor: paper, font: { color: ink } };
  }

  // Beside the rows, names would take half of a phone's width.
  function fitRows(data, layout, narrow) {
    const names = layout.yaxis.categoryarray;
    const rowHeight = layout.meta.rowHeight + (narrow ? 16 : 0);
    const keys = data.filter((trace) => trace.showlegend !== false).length;
    const keyLines = layout.showlegend ? Math.ceil(keys / (narrow ? 1 : 2)) : 0;
    layout.height = 80 + 22 * keyLines + rowHeight * names.length;
    layout.yaxis.range = [names.length - 0.5, narrow ? -0.8 : -0.5];
    if (!narrow) return;
    layout.yaxis.showticklabels = false;
    layout.bargap = layout.scattergap = 0.52;
    // A finger is wider than a bar, so a tap anywhere in a row gives all of that row.
    Object.assign(layout, { hovermode: "y unified", hoverdistance: rowHeight / 2 });
    layout.yaxis.showspikes = false;
    const above = { xref: "paper", x: 0, xanchor: "left", align: "left", showarrow: false, borderpad: 0 };
    Object.assign(above, { yshift: rowHeight * 0.42, bgcolor: rpslab.colour("paper") });
    const labels = names.map((text, y) => ({ ...above, text, y, font: { size: 12 } }));
    const values = (layout.annotations ??= []).filter((each) => each.name === "value");
    const fits = ({ y, text }) => 6.8 * (rpslab.text(names[y]) + text).length < layout.width - 24;
    if (values.length && values.every(fits)) {
      for (const value of values) Object.assign(value, above, { x: 1, xanchor: "right" });
      layout.margin.r = 8;
    }
    layout.annotations.push(...labels);
  }

  rpslab.draw = (plot, { data, layout }) => {
    wearTheme(layout);
    layout.width = plot.clientWidth;
    if (layout.meta?.rowHeight) fitRows(data, layout, layout.width < NARROW);
    // On a touch screen, dragging must scroll the page.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    plot.style.height = `${(layout.height ??= 380)}px`;
    return Plotly.react(plot, data, layout, { displayModeBar: false });
  };

  const plainView = (spec, _, plot) => () => rpslab.draw(plot, structuredClone(spec.figures[""]));

  // Plotly drops a row's link when the page was opened from file://, so follow it ourselves.
  function followLink({ target }) {
    const link = target.closest("text")?.dataset.unformatted?.match(/^<a href="([\w./-]+)"/);
    if (link && location.protocol === "file:") location.assign(link[1]);
  }

  async function mount(chart) {
    const name = chart.dataset.spec;
    try {
      await Promise.all([load("plotly.min.js"), name && load(`figures/${name}.js`)]);
      const spec = name ? rpslab.specs[name] : JSON.parse(chart.firstElementChild.textContent);
      const controls = element("div", { className: "rl-controls" });
      const plot = element("div", { className: "rl-plot", onclick: followLink });
      chart.append(controls, plot);
      const view = spec.profiles ? rpslab.flameView : spec.menus ? rpslab.explorerView : plainView;
      const redraw = view(spec, controls, plot);
      await redraw();
      chart.style.minHeight = "";
      chart.classList.add("rl-drawn");
      views.set(chart, { redraw, width: chart.clientWidth });
      resized.observe(chart);
    } catch (error) {
      chart.append(element("p", { className: "rl-warning" }, `Not drawn: ${error.message}`));
      throw error;
    }
  }

  const resized = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      const view = views.get(target);
      if (target.clientWidth && target.clientWidth !== view.width) {
        view.width = target.clientWidth;
        requestAnimationFrame(view.redraw);
      }
    }
  });

  const nearby = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        nearby.unobserve(target);
        mount(target);
      }
    },
    { rootMargin: "300px" },
  );

  document.addEventListener("DOMContentLoaded", () => {
    for (const chart of document.querySelectorAll(".rl-chart")) {
      if (chart.dataset.spec || !chart.checkVisibility()) nearby.observe(chart);
      else mount(chart);
    }
    new MutationObserver(() => views.forEach((view) => view.redraw())).observe(document.body, {
      attributeFilter: ["data-md-color-scheme"],
    });
  });
})();
