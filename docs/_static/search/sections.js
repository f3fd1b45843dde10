// Ranks the manual's sections, by BM25. Sphinx only knows whether a page has a word, so a passing
// mention would count as much as a section on it. SECTIONS comes from _ext/reference/search.py.
"use strict";

const sectionsFor = (() => {
  const WEIGHT_OF_TITLE = 3;
  let counted;

  function countWords() {
    const stemmer = new Stemmer();
    const stems = new Map();
    return SECTIONS.map((section) => {
      const text = (`${section.title} `.repeat(WEIGHT_OF_TITLE) + section.text).toLowerCase();
      const words = splitQuery(text);
      const counts = new Map();
      for (const word of words) {
        if (!stems.has(word)) stems.set(word, stemmer.stemWord(word));
        counts.set(stems.get(word), (counts.get(stems.get(word)) ?? 0) + 1);
      }
      return { ...section, text, counts, length: words.length };
    });
  }

  // Those that have any of the stems, the best first. One with the very phrase counts double.
  return (phrase, stems) => {
    const sections = (counted ??= countWords());
    const usualLength = sections.reduce((sum, { length }) => sum + length, 0) / sections.length;
    const rarities = [...stems].map((stem) => {
      const having = sections.filter(({ counts }) => counts.has(stem)).length;
      return [stem, Math.log(1 + sections.length / (having + 1))];
    });
    const scored = sections.map((section) => {
      const damping = 0.3 + (0.9 * section.length) / usualLength;
      let score = 0;
      for (const [stem, rarity] of rarities) {
        const count = section.counts.get(stem) ?? 0;
        score += (section.weight * rarity * count) / (count + damping);
      }
      if (section.text.includes(phrase.toLowerCase())) score *= 2;
      return { ...section, score, hasAll: rarities.every(([stem]) => section.counts.has(stem)) };
    });
    return scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
  };
})();
