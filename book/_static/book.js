// What the theme and MathJax leave undone: fitting to the width, the drawer, and scrolling to a target.
addEventListener("DOMContentLoaded", () => {
  const article = document.querySelector("article");
  if (!article) return;

  // A table that is too wide is set smaller, or else as a list of cards, so that every column shows.
  const nameCells = (table) => {
    const rows = [...table.tBodies[0].rows];
    const stubs = rows[0].querySelectorAll("th").length; // the columns of a DataFrame's index
    const names = []; // for each column, the nodes and words that head it
    const text = (cell) => cell.textContent.trim();
    const content = (cell) => (cell.querySelector("p") ?? cell).childNodes;
    for (const row of table.tHead?.rows ?? []) {
      const headers = [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell));
      // Beside the columns' headings, the corner says what they are. Alone, it names the rows.
      const corner = headers.slice(stubs).some(text) && headers.slice(0, stubs).find(text);
      headers.forEach((header, column) => {
        names[column] ??= [];
        if (corner && column >= stubs) names[column].push(`${text(corner)}: `);
        if (header !== corner && text(header)) names[column].push(...content(header), " ");
      });
    }
    // Unnamed rows and columns with the same labels make a transition matrix.
    const labels = [...(table.tHead?.rows[0].cells ?? [])].map(text);
    if (`${labels}` === `${["", ...rows.map((row) => text(row.cells[0]))]}`) {
      names.forEach((name, column) => name.unshift(column ? "to " : "from "));
    }
    for (const row of rows) {
      const skipped = names.length - row.cells.length; // by a label that spans rows
      [...row.cells].forEach((cell, column) => {
        const name = Object.assign(document.createElement("span"), { className: "column-name" });
        name.append(...(names[column + skipped] ?? []).map((part) => part.cloneNode?.(true) ?? part));
        if (text(cell)) cell.prepend(name);
      });
    }
  };
  const fitTables = () => {
    for (const table of article.querySelectorAll("table:has(> tbody)")) {
      const holder = table.closest(".text_html, .pst-scrollable-table-container") ?? table;
      const fits = () => holder.scrollWidth <= holder.clientWidth + 1;
      table.classList.remove("compact", "stacked");
      if (fits()) continue;
      table.classList.add("compact");
      if (fits()) continue;
      if (!table.querySelector(".column-name")) nameCells(table);
      table.classList.replace("compact", "stacked");
    }
  };

  // A formula that is too wide even when it is broken into lines is set smaller.
  const fitFormulas = () => {
    const formulas = [...article.querySelectorAll("div.math > mjx-container")];
    for (const formula of formulas) formula.style.zoom = "";
    const fits = formulas.map((formula) =>
      [formula, formula.parentNode.clientWidth / formula.scrollWidth]);
    for (const [formula, fit] of fits) if (fit < 0.999) formula.style.zoom = 0.99 * fit;
  };

  // MathJax breaks lines once, for the width that it meets, and a folded solution may have none.
  const refit = (changed) => {
    article.fitted = Promise.resolve(article.fitted).then(async () => { // tests wait for this
      await window.MathJax?.startup?.promise;
      if (changed?.querySelector("mjx-container[display]")) {
        await MathJax.startup.document.rerenderPromise(MathJax._.core.MathItem.STATE.METRICS);
      }
      await document.fonts.ready;
      fitFormulas();
      fitTables();
    });
  };
  let width = article.clientWidth;
  let timer;
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(() => width !== (width = article.clientWidth) && refit(article), 150);
  });
  article.addEventListener("toggle", ({ target }) => target.open && refit(target), true);

  // An explorable's steps join its cell, so that book.css can keep them in view on a phone.
  for (const steps of article.querySelectorAll(".cell:has([data-setup]) + ol")) {
    steps.previousElementSibling.append(steps);
    steps.classList.add("slb-steps");
  }

  // A reader whom a link or a search brings into a prediction's answer is shown that answer.
  const unblur = () => {
    let part = article.querySelector(":target, .found");
    while (part && !getComputedStyle(part).filter.includes("blur")) part = part.parentElement;
    while (part && !part.querySelector(".slb-predict")) part = part.previousElementSibling;
    part?.querySelector(".slb-predict").toggleAttribute("data-visited", true);
  };
  addEventListener("hashchange", unblur);

  let scrolled = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  for (const kind of ["wheel", "touchmove", "keydown"]) {
    addEventListener(kind, () => { scrolled = true; }, { once: true, passive: true });
  }
  addEventListener("load", () => {
    unblur();
    refit();
    article.fitted.then(() => { // formulas have changed the height of all that is above
      if (!scrolled) article.querySelector(":target, .found")?.scrollIntoView();
    });
  });

  for (const link of document.querySelectorAll("a.btn-download-source-button[href^='data:']")) {
    link.download = location.pathname.split("/").at(-1).replace(/(\.html)?$/, ".ipynb");
  }

  document.addEventListener("click", ({ target }) => {
    if (target.closest("a[href^='#']")) target.closest("dialog")?.close();
  }, true);
});
