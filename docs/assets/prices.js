// Counts again which processor gives more requests per dollar, at the prices that the reader types.
"use strict";

for (const box of document.querySelectorAll(".rl-prices")) {
  const speeds = JSON.parse(box.dataset.speeds); // Graviton's rate over Intel's, for each server
  const tie = Number(box.dataset.tie);
  const inputs = [...box.querySelectorAll("input")];

  function answer() {
    const [intel, graviton] = inputs.map((input) => input.valueAsNumber);
    if (!(intel > 0 && graviton > 0)) return "Give two prices above zero.";
    const leads = speeds.map((speed) => (speed * intel) / graviton);
    const [ahead, behind] = [leads.filter((x) => x > tie), leads.filter((x) => x < 1 / tie)];
    const ties = leads.length - ahead.length - behind.length;
    return `Per dollar, Graviton2 wins for ${ahead.length}, Intel for ${behind.length}, and ${ties} tie.`;
  }

  box.oninput = () => (box.querySelector("output").textContent = answer());
  box.oninput();
  box.hidden = false;
}
