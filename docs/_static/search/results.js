// Orders the results: the entries that the text names, the manual's best sections, and then the
// rest of the reference, which is Sphinx's part.
"use strict";

(() => {
  const MOST_SECTIONS_FIRST = 5;

  // Without a remark, Sphinx shows an excerpt.
  function result(page, title, anchor, remark = null) {
    return [page, title, anchor, remark, 100, page, SearchResultKind.object];
  }

  function ofEntry({ page, path, id, place, kind }) {
    return result(page, kind === "cmdoption" ? path.replace(".", " ") : path, `#${id}`, place);
  }

  function ofSection({ page, title, anchor }) {
    return result(page, title, anchor);
  }

  // cudajit's own classes come before the thousands of generated names.
  Scorer.score = ([page, , , , score]) => score + (page.startsWith("reference/cudajit/") ? 3 : 0);

  // Sphinx lists its results with the best one last.
  const searchWords = Search._performSearch;
  Search._performSearch = (query, stems, ...rest) => {
    const text = query.trim();
    const found = searchWords(query, stems, ...rest).reverse();
    const reference = found.filter(([page]) => page.startsWith("reference/"));
    const ranked = sectionsFor(text, stems);
    const whole = ranked.filter(({ hasAll }) => hasAll).map(ofSection);
    const nearest = whole.length ? [] : ranked.slice(0, MOST_SECTIONS_FIRST).map(ofSection);
    const results = new Map();
    for (const each of [
      ...[...entriesFor(text)].map(ofEntry),
      ...whole.slice(0, MOST_SECTIONS_FIRST),
      ...reference,
      ...whole,
      ...nearest,
    ]) {
      const [page, , anchor] = each;
      if (!results.has(page + anchor)) results.set(page + anchor, each);
    }
    return [...results.values()].reverse();
  };
})();
