// On a phone, a table that would not fit with its words whole becomes cards. figures.css draws them.
"use strict";

{
  const COLUMNS_ON_A_PHONE = 3;
  const PROSE = 60; // characters. A cell that long needs the room of two columns
  const phone = matchMedia("(max-width: 44em)");
  const article = document.querySelector("article");
  const tables = [...article.querySelectorAll("table:has(thead)")];
  const titles = (table) => [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  const hasProse = (table) => [...table.querySelectorAll("td")].some((cell) => cell.textContent.length > PROSE);
  const crowded = (table) => titles(table).length + hasProse(table) > COLUMNS_ON_A_PHONE;
  const tooWide = (table) => phone.matches && (crowded(table) || table.scrollWidth > article.clientWidth);

  let fittedTo;
  const fit = () => {
    if (fittedTo === article.clientWidth) return; // a phone also resizes as it scrolls
    fittedTo = article.clientWidth;
    for (const table of tables) delete table.dataset.cards;
    for (const table of tables.filter(tooWide)) table.dataset.cards = "";
  };

  for (const table of tables) {
    const labels = titles(table);
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = labels[cell.cellIndex];
  }
  fit();
  addEventListener("resize", fit);
}
