
const axes = JSON.parse(document.getElementById("axes").textContent);

function drawProfile(card, taxon) {
  const { group, groups, time, visits, courses } = axes[taxon.table] ?? {};
  const [means, prevalences, ...lines] = taxon.profile ?? [];
  // The groups' bars are the legend of their lines. Many groups have one line between them.
  const isPooled = courses?.length === 1 || groups?.length > COLOURS.length;
  const colourOf = (name) => COLOURS[isPooled ? 0 : groups.findIndex(([other]) => other === name)];
  if (means?.length) {
    add(card, "h5", {}, `Mean share by ${group}`);
    const body = add(add(card, "table", { class: "groups" }), "tbody"), most = Math.max(...means) || 1;
    for (const [place, [name, size]] of groups.entries()) {
      const row = add(body, "tr"), found = Math.round(prevalences[place] * size);
      add(row, "th", { scope: "row", style: `border-color: ${colourOf(name)}` }, name);
      const cell = add(row, "td");
      add(cell, "div", { style: `width: ${100 * means[place] / most}%; background: ${colourOf(name)}` });
      cell.append(`${percent(means[place])} `);
      add(cell, "small", {}, found ? `· found in ${found} of ${size}` : `in ${counted(size, "sample")}`);
    }
  }
  if (lines.length) {
    add(card, "h5", {}, `Mean share by ${time}`);
    drawCourses(card, visits, lines.map((values, place) => ({ values, name: courses[place], colour: colourOf(courses[place]) })));
  }
}

function drawCourses(card, visits, lines) {
  const [LEFT, RIGHT, TOP, BOTTOM, WIDTH, LETTER] = [46, 280, 8, 88, 290, 6];
  const [first, last] = spans(visits.map(([, at]) => at)), most = Math.max(1e-5, ...lines.flatMap((line) => line.values));
  const x = (place) => LEFT + (RIGHT - LEFT) * (visits[place][1] - first) / (last - first || 1);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share / most;
  const told = ({ name, values }, place) => `${name}, ${visits[place][0]}: ${values[place] === null ? "no sample" : percent(values[place])}`;
  const svg = card.appendChild(set(document.createElementNS("http://www.w3.org/2000/svg", "svg"), {
    class: "course", viewBox: `0 0 ${WIDTH} 108`, role: "img",
    "aria-label": lines.flatMap((line) => visits.map((_, place) => told(line, place))).join("; "),
  }));
  for (const share of [0, most]) {
    add(svg, "path", { d: `M${LEFT} ${y(share)}H${RIGHT}`, stroke: "#c5ccd3" });
    add(svg, "text", { x: LEFT - 5, y: y(share) + 3, "text-anchor": "end" }, share ? percent(share) : "0");
  }
  const taken = []; // The two ends are named first, then each visit that has room.
  for (const place of new Set([0, visits.length - 1, ...visits.keys()])) {
    const [name] = visits[place], half = LETTER * name.length / 2, middle = Math.max(half, Math.min(WIDTH - half, x(place)));
    if (taken.some(([at, reach]) => Math.abs(at - middle) < reach + half + 4)) continue;
    taken.push([middle, half]);
    add(svg, "text", { x: middle, y: BOTTOM + 15, "text-anchor": "middle" }, name);
  }
  for (const line of lines) {
    const places = [...visits.keys()].filter((place) => line.values[place] !== null);
    const points = places.map((place) => `${x(place)},${y(line.values[place])}`).join(" ");
    add(svg, "polyline", { points, fill: "none", stroke: line.colour, "stroke-width": 1.8 });
    for (const place of places) {
      add(add(svg, "circle", { cx: x(place), cy: y(line.values[place]), r: 2.8, fill: line.colour }), "title", {}, told(line, place));
    }
  }
}
