"use strict";

// Text goes in as text, never as markup.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  set(element, attributes).textContent = text;
  return parent.appendChild(element);
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const dataOf = (element) => JSON.parse(element.querySelector("script").textContent);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const wordsOf = (text) => text.toLowerCase().split(/[\s_]+/).filter(Boolean);
const spans = (values) => [Math.min(...values), Math.max(...values)];

// Okabe and Ito's colours, as in the figures.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442"];

// Only 0 reads as none, and only 1 as 100%.
function percent(share) {
  if (share === 0) return "none";
  if (share < 1e-5) return "under 0.001%";
  return share > 0.99 && share < 1 ? "over 99%" : `${Number((100 * share).toPrecision(2))}%`;
}

for (const figure of document.querySelectorAll(".picture")) {
  const image = figure.querySelector("img"), frame = image.parentElement, button = figure.querySelector("button");
  figure.querySelector("[download$='.png']").href = image.src;
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", frame.classList.toggle("enlarged"));
    frame.scrollIntoView({ block: "nearest" });
  });
  image.addEventListener("click", ({ clientX, clientY }) => { // The spot that was tapped stays where it is.
    const before = image.getBoundingClientRect();
    button.setAttribute("aria-pressed", frame.classList.toggle("enlarged"));
    const growth = image.width / before.width - 1;
    frame.scrollTo(growth * (clientX - before.left), growth * (clientY - before.top));
  });
}

for (const button of document.querySelectorAll("[data-copy]")) button.addEventListener("click", async () => {
  const source = document.getElementById(button.dataset.copy);
  const status = button.parentElement.querySelector("output");
  const blocks = source.children.length ? [...source.children] : [source];
  try {
    await navigator.clipboard.writeText(blocks.map((block) => block.textContent).join("\n\n"));
    status.textContent = "Copied.";
  } catch { // A page served over plain HTTP has no clipboard.
    unfold(source);
    getSelection().selectAllChildren(source);
    status.textContent = document.execCommand("copy") ? "Copied." : "The text is selected: copy it with the keyboard.";
  }
});

function unfold(element) {
  for (let fold = element?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

for (const event of ["hashchange", "pageshow"]) {
  addEventListener(event, () => unfold(document.getElementById(location.hash.slice(1))));
}

// Paper has no folds.
const closed = [];
addEventListener("beforeprint", () => {
  closed.push(...document.querySelectorAll("details:not([open])"));
  for (const fold of closed) fold.open = true;
});
addEventListener("afterprint", () => closed.splice(0).forEach((fold) => fold.open = false));
