// Improves Sphinx's search: what comes first, what a result quotes, and where it opens.
// book/_ext/search.py writes the entries of the index.
addEventListener("DOMContentLoaded", () => {
  const QUERY = "slb-query"; // carries the query from the results to the page that one opens
  const PASSAGES = "h1, h2, h3, p, dt, tr, pre";
  const [BEFORE, LENGTH] = [12, 40]; // of a summary, in words
  const IGNORED = /\p{Mark}|(?<=\b[a-z])\.(?=[a-z]\b)/gu; // as in search.py

  const words = (text) =>
    text.normalize("NFD").toLowerCase().replace(IGNORED, "").match(/[\p{L}\p{N}_]+/gu) ?? [];
  const known = Object.create(null); // stemming is slow
  const stems = (text) => words(text).map((word) => (known[word] ??= new Stemmer().stemWord(word)));
  const spaced = (list) => ` ${list.join(" ")} `;

  // The first passage with the whole phrase, or else the first with the most of its words.
  // Folded code loses a tie.
  function findPassage(root, query) {
    const wanted = stems(query);
    const parts = [spaced(wanted), ...wanted.flatMap((stem) => [` ${stem} `, stem])];
    const passages = [...root.querySelectorAll(PASSAGES)];
    const scores = passages.map((passage) => {
      const text = spaced(stems(passage.textContent));
      return parts.filter((part) => text.includes(part)).length - (passage.closest("details") ? 0.5 : 0);
    });
    return passages[scores.indexOf(Math.max(...scores))];
  }

  // Entries that hold the query as whole words, and are at most twice as long. The best is first.
  function findEntries({ indexentries, docnames, titles }, query) {
    const length = (text) => words(text).join(" ").length;
    return Object.entries(indexentries)
      .filter(([name]) => length(name) <= 2 * length(query))
      .filter(([name]) => spaced(stems(name)).includes(spaced(stems(query))))
      .flatMap(([name, places]) => places.map(([page, anchor, main]) =>
        ({ page, anchor, main, distance: Math.abs(length(name) - length(query)) })))
      .sort((a, b) => a.distance - b.distance || b.main - a.main)
      .map(({ page, anchor }) => [docnames[page], titles[page], `#${anchor}`, null, 100]);
  }

  // A term, a heading and a whole page can all lead to one passage. Only the summaries show that.
  function dropRepeats() {
    const seen = new Set();
    for (const summary of document.querySelectorAll("#search-results .context")) {
      if (seen.has(summary.source)) summary.closest("li").remove();
      seen.add(summary.source);
    }
  }

  function summarise(html, query, anchor) {
    const article = new DOMParser().parseFromString(html, "text/html").querySelector("article");
    article.querySelectorAll(".headerlink, script, style").forEach((part) => part.remove());
    const target = anchor && article.querySelector(`[id="${anchor.slice(1)}"]`);
    const passage = !target ? findPassage(article, query)
      : target.closest("p, div.math") ?? target.querySelector("p") ?? target;
    // A formula counts as one word, so that it is never cut.
    const text = passage.textContent.replace(/\\\[(.*?)\\\]/gs, "\\($1\\)").replace(/\\tag\{.*?\}/, "");
    const all = text.match(/(?:\\\(.*?\\\)|\S)+/gs) ?? [];
    const hit = all.findIndex((word) => stems(word).includes(stems(query)[0]));
    const start = hit > LENGTH - BEFORE ? hit - BEFORE : 0;
    const kept = [start ? "…" : "", ...all.slice(start, start + LENGTH), all[start + LENGTH] ? "…" : ""];

    const summary = Object.assign(document.createElement("p"), { className: "context" });
    kept.join(" ").split(/(\\\(.*?\\\))/s).forEach((part, k) => summary.append(k % 2 === 0 ? part
      : Object.assign(document.createElement("span"), { className: "math nohighlight", textContent: part })));
    summary.source = article.querySelector("h1")?.textContent + passage.textContent;
    queueMicrotask(dropRepeats); // once Sphinx has added the summary
    MathJax.startup.promise?.then(() => MathJax.typesetPromise([summary]));
    return summary;
  }

  function improveResults() {
    Scorer.partialTitle = 3; // "Bickel" in a title counts for less than "BIC" in the text
    Documentation.addTranslations({ locale: "en", plural_expr: "0", messages: {
      // Sphinx counts the results before the repeats are dropped.
      "Search finished, found ${resultCount} page(s) matching the search query.": "Search finished.",
    } });
    window.splitQuery = words;
    const { _index: index, _performSearch: search } = Search;
    Search._index = { ...index, indexentries: {} };
    Search._performSearch = (query, ...terms) => { // Sphinx shows the last result first
      localStorage.setItem(QUERY, query);
      Search.makeSearchSummary = (html, _, anchor) => summarise(html, query, anchor);
      const results = [...findEntries(index, query), ...search(query, ...terms).reverse()];
      const address = ([page, , anchor]) => page + anchor;
      return results.filter((result, k) => results.map(address).indexOf(address(result)) === k).reverse();
    };
  }

  // Marks the words, and the passage to which book.js will scroll.
  function showMatches(article, query) {
    localStorage.removeItem(QUERY);
    if (!location.hash) {
      const passage = findPassage(article, query);
      passage.classList.add("found");
      passage.closest("details")?.setAttribute("open", "");
    }
    const accented = article.textContent.match(/\p{L}*[À-ž]\p{L}*/gu) ?? [];
    const spellings = new Set(accented.filter((word) => words(query).includes(words(word)[0])));
    localStorage.sphinx_highlight_terms = [localStorage.sphinx_highlight_terms, ...spellings].join(" ");
    // A mark would break a formula that is not yet set, or a style sheet.
    article.querySelectorAll(".math, style").forEach((part) => part.classList.add("nohighlight"));
    SphinxHighlight.highlightSearchWords(); // Sphinx skips this on a page that has its search script
  }

  if (document.querySelector("#search-results")) improveResults();
  else if (localStorage[QUERY]) showMatches(document.querySelector("article"), localStorage[QUERY]);
}, { capture: true }); // so that this runs before Sphinx starts a search
