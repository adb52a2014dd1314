
const taxa = JSON.parse(document.getElementById("taxa").textContent);
const dialog = document.getElementById("taxon");
const networks = []; // Each explorer adds itself.
const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);
taxa.forEach((taxon, number) => Object.assign(taxon, {
  number,
  ownWords: wordsOf(`${taxon.name} ${taxon.id}`).join(" "),
  allWords: wordsOf(`${taxon.name} ${taxon.id} ${taxon.lineage} ${taxon.table}`).join(" "),
}));

// Exact names come first, then names that match, then lineages that do; dropped taxa after kept ones.
function matches(text) {
  const words = wordsOf(text), whole = words.join(" ");
  const has = (haystack) => words.every((word) => haystack.includes(word));
  const isExact = (taxon) => [taxon.label, taxon.name, taxon.id].some((name) => wordsOf(name).join(" ") === whole);
  const rank = (taxon) => isExact(taxon) ? 0 : (has(taxon.ownWords) ? 1 : 2) + (taxon.dropped ? 2 : 0);
  return taxa.filter((taxon) => has(taxon.allWords)).map((taxon) => [rank(taxon), taxon])
    .sort(([a], [b]) => a - b).map(([, taxon]) => taxon);
}

function setUpFinder(finder, choose) {
  const MOST = 40, [input, list] = finder.children;
  let found = [], active = 0;

  function open(shown) {
    list.hidden = !shown;
    input.setAttribute("aria-expanded", shown);
  }

  function activate(place) {
    active = (place + found.length) % found.length;
    found.forEach((_, each) => list.children[each].setAttribute("aria-selected", each === active));
    input.setAttribute("aria-activedescendant", list.children[active].id);
    const { offsetTop, offsetHeight } = list.children[active]; // Only the list scrolls, never the page.
    list.scrollTop = Math.min(offsetTop, Math.max(list.scrollTop, offsetTop + offsetHeight - list.clientHeight));
  }

  function take(taxon) {
    input.value = "";
    open(false);
    choose(taxon);
  }

  input.addEventListener("input", () => {
    const all = matches(input.value);
    found = all.slice(0, MOST);
    list.replaceChildren();
    for (const [place, taxon] of found.entries()) {
      const option = add(list, "li", { role: "option", id: `${list.id}-${place}` }, taxon.name);
      add(option, "small", {}, [taxon.table, taxon.dropped ? "dropped" : percent(taxon.abundance)].join(" "));
      option.addEventListener("click", () => take(taxon));
    }
    const more = all.length - found.length;
    if (more) add(list, "li", { class: "soft" }, `${more} more: type more of the name.`);
    if (!all.length) add(list, "li", { class: "soft" }, "No taxon here has that name, id or lineage. The filters may have dropped it: see Data.");
    open(input.value.trim() !== "");
    if (found.length) activate(0);
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (list.hidden || !found.length || step === undefined) return;
    event.preventDefault();
    if (step) activate(active + step); else take(found[active]);
  });
  input.addEventListener("blur", () => open(false));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus in the box
}

function taxonButton(parent, taxon, choose, text = taxon.label) {
  add(parent, "button", { class: "taxon" }, text).addEventListener("click", () => choose(taxon));
}

function describeTaxon(card, taxon) {
  card.replaceChildren();
  add(card, "h3", {}, taxon.name);
  const origin = [taxon.table, taxon.lineage || (taxon.name.includes(taxon.id) ? "" : taxon.id)];
  add(card, "p", { class: "soft" }, origin.filter(Boolean).join(": "));
  if (taxon.dropped) return add(card, "p", {}, `It was dropped before the analysis, at this step: ${taxon.dropped}.`);
  if (taxon.unclassified) add(card, "p", { class: "check" }, "This is a bin of reads that could not be named, not one organism.");
  const peers = taxa.filter((other) => other.table === taxon.table && !other.dropped);
  const rank = 1 + peers.filter((other) => other.abundance > taxon.abundance).length;
  if (!taxon.abundance) return add(card, "p", {}, "It was found in none of the samples.");
  add(card, "p", {}, `It makes up ${percent(taxon.abundance)} of a sample on average (rank ${rank} of ${peers.length}), `
    + `and was found in ${percent(taxon.prevalence)} of the samples.`);
  drawProfile(card, taxon);
}

function listFacts(card, [, topic, facts], choose) {
  add(card, "h4", {}, topic);
  const list = add(card, "ul");
  for (const fact of facts) {
    if (!Array.isArray(fact)) {
      add(list, "li", {}, fact);
      continue;
    }
    const fold = add(add(list, "li"), "details"), [text, others] = fact;
    add(fold, "summary", {}, text);
    const named = add(fold, "ul", { class: "partners" });
    for (const number of others) taxonButton(add(named, "li"), taxa[number], choose);
  }
}

const edgesOf = (taxon, edges) => edges.filter((edge) => edge.ends.some((end) => end.taxon === taxon));

// All that is said of a taxon's partners names the network, and counts them before any cut.
function standing(taxon, layer) {
  if (layer.partners.get(taxon)) return counted(layer.partners.get(taxon), "partner");
  if (!layer.tested) return "no line is drawn";
  return layer.tested.includes(taxon.number) ? "no partner was found" : "not tested";
}

function relation(edge, isSource, directed) {
  const isPositive = edge.value >= 0;
  if (!directed) return isPositive ? "goes with" : "moves against";
  if (isSource) return isPositive ? "predicts more" : "predicts less";
  return isPositive ? "is higher after more" : "is lower after more";
}

function listPartners(card, taxon, layer, edges, choose) {
  const own = edgesOf(taxon, edges), drawn = new Set(own.flatMap((edge) => edge.ends)).size - 1;
  const cut = Math.max(0, drawn) < layer.partners.get(taxon) ? `, ${own.length ? drawn : "none"} shown here` : "";
  add(card, "h5", {}, `${layer.name}: ${standing(taxon, layer)}${cut}`);
  const list = add(card, "ul", { class: "partners" });
  for (const edge of own) {
    const item = add(list, "li"), isSource = edge.ends[0].taxon === taxon;
    item.append(`${relation(edge, isSource, layer.directed)} `);
    taxonButton(item, edge.ends[isSource ? 1 : 0].taxon, choose);
    const q = edge.q < 0.001 ? "q < 0.001" : `q = ${edge.q}`;
    const interval = edge.low === null || edge.high === null ? "" : ` (${signed(edge.low)} to ${signed(edge.high)})`;
    add(item, "small", { title: layer.measure + (interval && ", with its 95% interval") }, `${signed(edge.value)}${interval}, ${q}`);
  }
}

function listNetwork(card, taxon, { layers, has, reveal }) {
  const without = new Map();
  for (const layer of layers) {
    const words = standing(taxon, layer);
    if (layer.partners.get(taxon)) listPartners(card, taxon, layer, layer.edges, openTaxon);
    else without.set(words, [...without.get(words) ?? [], layer.name]);
  }
  for (const [words, names] of without) add(card, "p", { class: "soft" }, `${names.join("; ")}: ${words}.`);
  if (has(taxon)) add(add(card, "p", { class: "controls" }), "button", {}, "Show in the network").addEventListener("click", () => reveal(taxon));
}

// The open taxon is an entry of the history, so Back closes it or returns to the one before.
function openTaxon(taxon) {
  history.pushState({ ...history.state, taxon: taxon.number, depth: (history.state?.depth ?? 0) + 1 }, "");
  showTaxon();
}

function showTaxon() {
  const taxon = taxa[history.state?.taxon], card = dialog.querySelector(".card");
  if (!taxon) return dialog.close();
  describeTaxon(card, taxon);
  const own = taxon.dropped ? [] : networks.filter(({ table }) => !table || table === taxon.table);
  const silent = own.filter(({ key }) => !taxon.facts.some(([other]) => other === key)).map(({ key, topic }) => [key, topic, []]);
  for (const facts of [...taxon.facts, ...silent]) {
    listFacts(card, facts, openTaxon);
    for (const network of own.filter(({ key }) => key === facts[0])) listNetwork(card, taxon, network);
  }
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  dialog.querySelector("button").focus();
}

dialog.addEventListener("close", () => !dialog.open && history.state?.depth && history.go(-history.state.depth));
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
for (const event of ["popstate", "pageshow"]) addEventListener(event, showTaxon);
document.querySelectorAll("#finder").forEach((finder) => setUpFinder(finder, openTaxon));
