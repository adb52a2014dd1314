
const collator = new Intl.Collator("en", { numeric: true });
const MOST_PRINTED = 500;

function asTsv(columns, chosen) {
  const cell = (text) => {
    const safe = /^[=+\-@\t\r]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text; // not a formula
    return /["\t\n\r]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const exact = (column, row) => column.values && !/[<>≤≥%]/.test(column.text[row])
    ? String(column.values[row] ?? "") : column.text[row];
  const rows = chosen.map((row) => columns.map((column) => exact(column, row)));
  return [columns.map((column) => column.name), ...rows].map((row) => `${row.map(cell).join("\t")}\n`).join("");
}

for (const listing of document.querySelectorAll(".listing")) {
  const columns = dataOf(listing), headers = [...listing.querySelectorAll("th")];
  const [body, search, more, tally, link] = ["tbody", "input", ".more", "output", "[download]"].map((s) => listing.querySelector(s));
  const order = columns[0].text.map((_, row) => row);
  const cut = listing.querySelector(".cut"), total = Number(cut.dataset.total);
  // The taxon's name, or else the first column, stays in sight when the table scrolls sideways.
  const staying = columns.find((column) => column.taxa) ?? columns[0];
  headers[columns.indexOf(staying)].classList.add("stays");
  let most = 10;

  function draw(rows = most) {
    const words = wordsOf(search?.value ?? "");
    const has = (row, word) => columns.some((column) => column.text[row].toLowerCase().includes(word));
    const found = order.filter((row) => words.every((word) => has(row, word)));
    body.replaceChildren();
    for (const row of found.slice(0, rows)) {
      const line = add(body, "tr");
      for (const column of columns) {
        const cell = add(line, "td", column.values ? { class: "n" } : {}), taxon = taxa[column.taxa?.[row]];
        if (column === staying) cell.classList.add("stays");
        if (taxon) taxonButton(cell, taxon, openTaxon, column.text[row]); else cell.textContent = column.text[row];
      }
    }
    cut.hidden = body.rows.length === total;
    cut.firstElementChild.textContent = `Only ${body.rows.length.toLocaleString("en")} of ${counted(total, "row")} are here`
      + (words.length ? `, from the search for “${search.value}”.` : ".");
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([asTsv(columns, found)], { type: "text/tab-separated-values;charset=utf-8" }));
    link.textContent = found.length < total ? `Download ${counted(found.length, "row")} as TSV` : "Download TSV";
    if (!search) return;
    more.hidden = found.length <= most;
    more.textContent = found.length <= 30 * most ? "Show all" : "Show more";
    tally.textContent = `${body.rows.length} of ${counted(found.length, words.length ? "matching row" : "row")}`;
  }

  headers.forEach((header, place) => header.addEventListener("click", () => {
    const { text, values } = columns[place], sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const compare = values ? (a, b) => values[a] - values[b] || 0 : (a, b) => collator.compare(text[a], text[b]);
    for (const other of headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    order.sort((a, b) => (text[a] === "") - (text[b] === "") || sign * compare(a, b)); // empty cells last
    draw();
  }));
  search?.addEventListener("input", () => draw());
  addEventListener("beforeprint", () => draw(MOST_PRINTED));
  addEventListener("afterprint", () => draw());
  more?.addEventListener("click", () => {
    most *= 30;
    draw();
  });
  link.download = `${listing.querySelector(".caption").textContent.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.slice(0, 8).join("-") ?? "table"}.tsv`;
  draw();
}
