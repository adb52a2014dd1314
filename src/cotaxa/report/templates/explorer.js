
// As in the figures, a shape is a table. Only if there is one table does it change after seven kinds.
const SHAPES = ["M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0", "M-.9-.9h1.8v1.8h-1.8z", "M0-1.3L1.2.9h-2.4z", "M0-1.3L1.3 0L0 1.3L-1.3 0z", "M0 1.3L1.2-.9h-2.4z"];
const TABLES = [...new Set(taxa.map((taxon) => taxon.table))];
const SHAPES_OF_KINDS = TABLES.length > 1 ? 1 : 3;
const shapeOf = (table) => SHAPES[TABLES.indexOf(table) % SHAPES.length];
const OTHER = { name: "Other", colour: "#BBBBBB", shape: SHAPES[0] };
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "bold 12px system-ui, sans-serif";

// The ways to colour these nodes: each gives a node's kind, or nothing.
function colourings(nodes) {
  const ways = { module: (node) => node.module && `Module ${node.module}`, table: (node) => node.taxon.table };
  for (const rank of ["phylum", "class", "order", "family"]) ways[rank] = (node) => node.taxon[rank];
  return Object.entries(ways).filter(([name, way]) => name === "module" || new Set(nodes.map(way).filter(Boolean)).size > 1);
}

function kindsOf(nodes, way) {
  const members = new Map();
  for (const node of nodes) if (way(node)) members.set(way(node), [...members.get(way(node)) ?? [], node]);
  const kinds = [...members].sort(([a, some], [b, others]) => others.length - some.length || collator.compare(a, b))
    .slice(0, COLOURS.length * SHAPES_OF_KINDS)
    .map(([name, own], place) => ({
      name, nodes: own, colour: COLOURS[place % COLOURS.length], shape: SHAPES[Math.floor(place / COLOURS.length)],
    }));
  const named = new Set(kinds.flatMap((kind) => kind.nodes)), rest = nodes.filter((node) => !named.has(node));
  return rest.length ? [...kinds, { ...OTHER, nodes: rest }] : kinds;
}

for (const explorer of document.querySelectorAll(".explorer")) {
  const { nodes, layers, rolesFrom } = dataOf(explorer), key = explorer.closest("section").id;
  const [svg, card, legend, tally] = [".stage > svg", "aside", ".legend", "output"].map((s) => explorer.querySelector(s));
  const controls = Object.fromEntries([...explorer.querySelectorAll("[name]")].map((control) => [control.name, control]));
  // All that is shown follows from this, the controls too. The history keeps it.
  const START = { layer: layers.findIndex((layer) => layer.total), colour: 0, least: 0, chosen: null, kind: null, zoom: 1, x: 0.5, y: 0.5 };
  let state = { ...START }, edges = [], lit = new Set(), kinds = [];

  for (const axis of "xy") {
    const [low, high] = spans(nodes.map((node) => node[axis]));
    for (const node of nodes) node[axis] = high > low ? (node[axis] - low) / (high - low) : 0.5;
  }
  for (const node of nodes) Object.assign(node, { y: 1 - node.y, taxon: taxa[node.taxon] });
  for (const [place, layer] of layers.entries()) {
    layer.edges = layer.edges.map(([a, b, value, low, high, q]) => ({ ends: [nodes[a], nodes[b]], value, low, high, q }))
      .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
    layer.partners = new Map(nodes.map((node, at) => [node.taxon, layer.partners[at]]));
    add(controls.layer, "option", { value: place }, `${layer.name} (${layer.total})`);
  }
  const ways = colourings(nodes), nodeOf = new Map(nodes.map((node) => [node.taxon, node]));
  ways.forEach(([name], place) => add(controls.colour, "option", { value: place }, name));
  controls.layer.parentElement.hidden = layers.length < 2;
  controls.colour.parentElement.hidden = ways.length < 2;
  controls.least.max = Math.max(0.01, ...layers.map((layer) => Math.floor(100 * Math.abs(layer.edges[0]?.value ?? 0)) / 100));

  const [lines, dots, labels] = ["edges", "nodes", "labels"].map((name) => add(svg, "g", { class: name }));
  labels.setAttribute("aria-hidden", true);
  for (const node of nodes) {
    node.dot = add(dots, "path", { role: "button", tabindex: -1, "aria-label": node.taxon.name, class: node.hub ? "hub" : "" });
    add(node.dot, "title", {}, node.taxon.name);
    node.text = add(labels, "text", { class: node.hub ? "hub" : "" }, node.taxon.label);
    node.width = ruler.measureText(node.taxon.label).width * (node.hub ? 1 : 0.92);
  }

  // A choice is a new entry of the history, so that Back undoes it. A move or a zoom is not.
  function change(changes) {
    const isChoice = dialog.open || ["layer", "chosen", "kind"].some((name) => name in changes && changes[name] !== state[name]);
    const { taxon, depth, ...others } = history.state ?? {};
    state = { ...state, ...changes };
    history[isChoice ? "pushState" : "replaceState"]({ ...others, [explorer.id]: state }, "");
    update();
  }

  function update() {
    const layer = layers[state.layer], chosen = taxa[state.chosen], centre = nodeOf.get(chosen);
    for (const [name, control] of Object.entries(controls)) control.value = state[name];
    edges = layer.edges.filter((edge) => Math.abs(edge.value) >= state.least);
    tally.textContent = `${Number(state.least).toFixed(2)}: ${edges.length} of ${layer.total}`;
    kinds = kindsOf(nodes, ways[state.colour][1]);
    for (const node of nodes) node.degree = 0;
    for (const edge of edges) for (const end of edge.ends) end.degree += 1;
    lit = new Set(centre ? neighbourhood(centre) : kinds[state.kind]?.nodes ?? nodes.filter((node) => node.degree));
    lines.replaceChildren();
    lines.setAttribute("opacity", lit.size > 120 ? 0.5 : 1);
    for (const edge of edges) {
      const shown = centre ? edge.ends.includes(centre) : edge.ends.every((end) => lit.has(end));
      edge.line = add(lines, "path", {
        "stroke-width": 0.5 + 4 * Math.min(1, Math.abs(edge.value)),
        class: `${edge.value < 0 ? "negative" : ""} ${shown ? "" : "faded"}`,
      });
    }
    for (const kind of kinds) for (const node of kind.nodes) {
      set(node.dot, { d: TABLES.length > 1 ? shapeOf(node.taxon.table) : kind.shape, fill: kind.colour, "aria-pressed": node === centre })
        .classList.toggle("faded", !lit.has(node));
    }
    drawLegend();
    describe(chosen, layer);
    place();
  }

  const neighbourhood = (node) => [node, ...edges.filter((edge) => edge.ends.includes(node)).flatMap((edge) => edge.ends)];

  function drawLegend() {
    const focused = [...legend.children].indexOf(document.activeElement), byTable = ways[state.colour][0] === "table";
    legend.replaceChildren();
    for (const [number, kind] of kinds.entries()) {
      const button = add(legend, "button", { "aria-pressed": number === state.kind });
      drawKey(button, kind.name, byTable && TABLES.includes(kind.name) ? shapeOf(kind.name) : kind.shape, kind.colour);
      button.addEventListener("click", () => change(number === state.kind
        ? { kind: null, ...framing(nodes) } : { kind: number, chosen: null, ...framing(kind.nodes) }));
    }
    if (TABLES.length > 1 && !byTable) for (const table of TABLES) drawKey(add(legend, "span"), table, shapeOf(table), "#1d2329");
    legend.children[focused]?.focus();
  }

  function drawKey(parent, name, d, fill) {
    add(parent.appendChild(set(svg.cloneNode(), { viewBox: "-1.4 -1.4 2.8 2.8", "aria-hidden": true })), "path", { d, fill });
    parent.append(name);
  }

  function describe(chosen, layer) {
    const hadFocus = card.contains(document.activeElement);
    card.classList.toggle("chosen", Boolean(chosen));
    if (chosen) {
      describeTaxon(card, chosen);
      if (!chosen.dropped) listPartners(card, chosen, layer, edges, choose);
      // The network's own facts are of all its layers, so they would mislead under this one's name.
      for (const facts of chosen.facts) if (facts[0] !== key) listFacts(card, facts, choose);
      add(add(card, "p", { class: "controls" }), "button", {}, "All about this taxon").addEventListener("click", () => openTaxon(chosen));
      card.prepend(add(card, "button", { class: "dismiss", "aria-label": "Choose no taxon" }, "×"));
      card.firstChild.addEventListener("click", () => toggle(null));
    } else {
      card.replaceChildren();
      add(card, "h3", {}, kinds[state.kind]?.name ?? layer.name);
      add(card, "p", {}, layer.note);
      add(card, "h5", {}, edges.length ? `${layer.name}: the most partners` : "Nothing to show.");
      const list = add(card, "ul", { class: "partners" });
      const partners = (node) => layer.partners.get(node.taxon);
      for (const node of [...lit].filter((each) => each.degree).sort((a, b) => partners(b) - partners(a)).slice(0, 12)) {
        const item = add(list, "li");
        taxonButton(item, node.taxon, choose);
        add(item, "small", {}, standing(node.taxon, layer) + (node.hub && layer.name === rolesFrom ? ", a hub" : ""));
      }
    }
    card.scrollTop = 0;
    if (hadFocus) card.focus({ preventScroll: true });
  }

  const byImportance = () => [...nodes].sort((a, b) => (b.taxon.number === state.chosen) - (a.taxon.number === state.chosen) || b.degree - a.degree);

  function extent() {
    const { width, height } = svg.getBoundingClientRect();
    return { width, height, across: (width - Math.min(120, width / 6)) * state.zoom, down: (height - 90) * state.zoom };
  }

  // Everything is placed in pixels, so that names keep their size on any screen and at any zoom.
  function place() {
    const { width, height, across, down } = extent();
    const unit = Math.min(1, Math.max(0.6, Math.sqrt(across * down / nodes.length) / 55));
    for (const node of nodes) {
      node.left = width / 2 + (node.x - state.x) * across;
      node.top = height / 2 + 14 + (node.y - state.y) * down;
      node.radius = unit * (3.5 + 1.6 * Math.sqrt(node.degree));
      node.dot.setAttribute("transform", `translate(${node.left} ${node.top}) scale(${node.radius})`);
    }
    for (const { ends: [a, b], line } of edges) line.setAttribute("d", layers[state.layer].directed ? arrow(a, b) : `M${a.left} ${a.top}L${b.left} ${b.top}`);
    const ranked = byImportance(), boxOf = (node) => [node.left - node.radius, node.top - node.radius, 2 * node.radius, 2 * node.radius];
    const taken = [[width - 165, 0, 165, 48]]; // by the zoom buttons
    const spared = ranked.filter((node) => lit.has(node)).slice(0, 60).map(boxOf);
    const avoids = (boxes) => ([x, y, w, h]) => x >= 2 && y >= 0 && x + w <= width - 2 && y + h <= height
      && !boxes.some(([left, top, wide, high]) => x < left + wide && left < x + w && y < top + high && top < y + h);
    let room = width * height / (lit.size > 120 && state.zoom < 2 ? 16000 : 5500); // names beyond this would hide the lines
    for (const node of ranked) {
      const { left, top, radius, width: w } = node, gap = radius + 1, middle = Math.max(2, Math.min(left - w / 2, width - w - 2));
      const sides = [[middle, top - gap - 15], [middle, top + gap], [left + gap + 1, top - 7], [left - gap - w - 1, top - 7]];
      const inView = left > 0 && left < width && top > 0 && top < height;
      const free = lit.has(node) && inView && room > 0 ? sides.map((corner) => [...corner, w, 15]).filter(avoids(taken)) : [];
      const box = free.find(avoids(spared)) ?? ((node.hub || node === ranked[0]) && free[0]);
      node.text.style.display = box ? "" : "none";
      if (!box) continue;
      room -= 1;
      taken.push(box);
      set(node.text, { x: box[0] + w / 2, y: box[1] + 11 });
    }
    if (!dots.contains(document.activeElement)) makeTabStop(ranked[0]);
  }

  function arrow(a, b) {
    const angle = Math.atan2(b.top - a.top, b.left - a.left);
    const back = (length, turn = 0) => `${b.left - length * Math.cos(angle + turn)} ${b.top - length * Math.sin(angle + turn)}`;
    return `M${a.left} ${a.top}L${back(b.radius + 2)}M${back(b.radius + 10, 0.25)}L${back(b.radius + 2)}L${back(b.radius + 10, -0.25)}`;
  }

  function framing(some) {
    const view = { zoom: 6 };
    for (const axis of "xy") {
      const [low, high] = spans(some.map((node) => node[axis]));
      view[axis] = (low + high) / 2;
      view.zoom = Math.max(1, Math.min(view.zoom, 0.8 / (high - low)));
    }
    return view.zoom > 1 ? view : { zoom: 1, x: 0.5, y: 0.5 };
  }

  function choose(taxon) {
    const node = nodeOf.get(taxon);
    change({ chosen: taxon.number, kind: null, ...framing(node?.degree ? neighbourhood(node) : nodes) });
    if (node) keepInSight(node);
  }

  function toggle(node) {
    change({ chosen: node && node.taxon.number !== state.chosen ? node.taxon.number : null, kind: null });
    if (node) keepInSight(node);
  }

  // Scrolls the page until the node is clear of the bar, and of the card where that lies over the picture.
  function keepInSight(node) {
    const MARGIN = 30, at = svg.getBoundingClientRect().top + node.top;
    const top = document.querySelector(".bar").offsetHeight + MARGIN;
    const bottom = innerHeight - MARGIN - (getComputedStyle(card).position === "sticky" ? card.offsetHeight : 0);
    scrollBy(0, at - Math.max(top, Math.min(bottom, at)));
  }

  const zoomed = (factor) => ({ zoom: Math.min(30, Math.max(1, state.zoom * factor)) });
  const within = (value) => Math.min(1, Math.max(0, value));

  function makeTabStop(node) {
    for (const other of nodes) other.dot.tabIndex = other === node ? 0 : -1;
  }

  function step(from, [dx, dy]) {
    const cost = (node) => {
      const [x, y] = [node.left - from.left, node.top - from.top], ahead = x * dx + y * dy;
      return ahead > 0 ? ahead + 2 * Math.abs(x * dy - y * dx) : Infinity;
    };
    const next = nodes.reduce((best, node) => cost(node) < cost(best) ? node : best, from);
    makeTabStop(next);
    next.dot.focus({ preventScroll: true });
  }

  // On an SVG element, this listener would make that element a tab stop too.
  explorer.addEventListener("focusin", ({ target }) => {
    const node = nodes.find((each) => each.dot === target), { width, height } = extent();
    if (!node) return;
    if (node.left < 0 || node.left > width || node.top < 0 || node.top > height) change({ x: node.x, y: node.y });
    if (!target.matches(":focus-visible")) return;
    keepInSight(node);
    if (node.text.style.display) {
      set(node.text, { x: node.left, y: node.top - node.radius - 5 }).style.display = "";
      target.addEventListener("blur", place, { once: true });
    }
  });
  svg.addEventListener("keydown", (event) => {
    const node = nodes.find((each) => each.dot === event.target);
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
    if (!node || event.ctrlKey || event.metaKey || event.altKey) return;
    if (direction) step(node, direction);
    else if (factor) change({ ...zoomed(factor), x: node.x, y: node.y });
    else if (event.key === "Enter" || event.key === " ") toggle(node);
    else if (event.key === "Escape") toggle(null);
    else return;
    event.preventDefault();
    if (!direction) keepInSight(node);
  });

  // The style sheet leaves an upward or downward swipe to the browser, which scrolls the page.
  const pointers = new Map();
  let travelled = 0;
  svg.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, event);
    travelled = 0;
  });
  addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId), other = [...pointers.values()].find((each) => each !== last);
    if (!last) return;
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY), { across, down } = extent();
    travelled += apart(event, last);
    if (event.pointerType === "touch" && travelled < 24) return; // until the browser has had its say
    Object.assign(state, other && zoomed(apart(event, other) / apart(last, other) || 1), {
      x: within(state.x - (event.clientX - last.clientX) / across / pointers.size),
      y: within(state.y - (event.clientY - last.clientY) / down / pointers.size),
    });
    pointers.set(event.pointerId, event);
    place();
  });
  for (const end of ["pointerup", "pointercancel"]) {
    addEventListener(end, (event) => pointers.delete(event.pointerId) && travelled > 5 && change({}));
  }
  svg.addEventListener("click", (event) => {
    if (travelled > 5) return;
    const frame = svg.getBoundingClientRect();
    const distance = (node) => Math.hypot(frame.x + node.left - event.clientX, frame.y + node.top - event.clientY);
    const nearest = nodes.reduce((best, node) => distance(node) < distance(best) ? node : best);
    toggle(nodes.find((node) => node.text === event.target || node.dot === event.target) ?? (distance(nearest) < 22 ? nearest : null));
  });

  for (const [name, control] of Object.entries(controls)) {
    control.addEventListener("change", () => change({ [name]: Number(control.value), ...name === "colour" && { kind: null } }));
  }
  controls.least.addEventListener("input", () => { // Browsers limit how often the history is written.
    state.least = Number(controls.least.value);
    update();
  });
  for (const button of explorer.querySelectorAll("[data-zoom]")) button.addEventListener("click", () => {
    change(button.dataset.zoom ? zoomed(Number(button.dataset.zoom)) : { ...START, layer: state.layer, colour: state.colour });
  });
  setUpFinder(explorer.querySelector(".finder"), choose);
  networks.push({
    key,
    topic: explorer.closest("section").querySelector("h2").textContent,
    table: explorer.dataset.table,
    layers,
    has: (taxon) => nodeOf.has(taxon),
    reveal(taxon) {
      choose(taxon);
      dialog.close();
      explorer.scrollIntoView();
      keepInSight(nodeOf.get(taxon));
      nodeOf.get(taxon).dot.focus({ preventScroll: true });
    },
  });

  function restore() {
    const kept = history.state?.[explorer.id];
    if (kept && layers[kept.layer] && ways[kept.colour]) state = { ...kept };
    else history.replaceState({ ...history.state, [explorer.id]: state }, ""); // the first entry, or a link's
    update();
  }

  for (const event of ["popstate", "pageshow"]) addEventListener(event, restore);
  restore();
  new ResizeObserver(place).observe(svg);
}
