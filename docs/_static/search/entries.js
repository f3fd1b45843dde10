// Finds the reference's entries for what a text names. People paste a status's number, a compiler's
// option or a whole error line, but Sphinx drops numbers and dashes, and wants every word on one
// page. LIBRARIES and STATUSES come from _ext/reference/search.py.
"use strict";

const entriesFor = (() => {
  const MOST_OF_ONE_NAME = 8;
  let everyEntry;

  // Every documented object by the last part of its name, and every option by its spelling.
  // A function is also there in lower case.
  function readEntries() {
    const { objects, objnames, docnames, titles } = Search._index;
    const entries = new Map();
    for (const [prefix, listed] of Object.entries(objects)) {
      for (const [page, type, , anchor, name] of listed) {
        const path = prefix ? `${prefix}.${name}` : name;
        const kind = objnames[type][1];
        const id = anchor === "" ? path : anchor === "-" ? `${kind}-${path}` : anchor;
        const library = docnames[page].split("/")[1];
        const place = `${objnames[type][2]}, in ${titles[page]}`;
        const entry = { path, kind, id, library, place, page: docnames[page] };
        for (const key of new Set([name, kind === "function" ? name.toLowerCase() : name])) {
          if (!entries.has(key)) entries.set(key, []);
          entries.get(key).push(entry);
        }
      }
    }
    return entries;
  }

  // A library that the text names comes first, then cudajit's own classes, then the driver.
  function byLikelihood(found, text) {
    const words = text.toLowerCase().split(/\W+/);
    const rank = ({ library, path }) =>
      (library !== "cudajit" && words.includes(library) ? -100 : LIBRARIES.indexOf(library)) +
      100 * path.split(".").length;
    return found.sort((a, b) => rank(a) - rank(b));
  }

  function isStatus(entry) {
    return STATUSES.some(({ path }) => path === entry.path);
  }

  function statusesWhere(matches, text, entries) {
    const found = STATUSES.filter(matches).flatMap(({ path }) =>
      (entries.get(path.split(".").pop()) ?? []).filter((entry) => entry.path === path),
    );
    return byLikelihood(found, text);
  }

  // "700", "error 700" or "cublas status 13", but not "tile of 32".
  function statusesNumbered(text, entries) {
    const words = text.toLowerCase().match(/\w+/g) ?? [];
    const fillers = [...LIBRARIES, "cuda", "error", "status", "code", "result", "curesult"];
    const [number, ...others] = words.filter((word) => !fillers.includes(word));
    if (others.length) return [];
    return statusesWhere((status) => status.number === Number(number), text, entries);
  }

  // By a library's words alone: "CUDA error: an illegal memory access was encountered".
  function statusesDescribed(text, entries) {
    const phrases = text.toLowerCase().split(/[:.](?: |$)/).filter((each) => each.includes(" "));
    return statusesWhere(({ message }) => phrases.includes(message), text, entries);
  }

  // With its value or without, and with one dash too many or too few: "-DTILE=32", "--lineinfo".
  function optionsIn(text, entries) {
    const isOneWord = /^[\w-]+(=\S*)?$/.test(text) && !entries.has(text);
    const words = text.match(isOneWord ? /^[\w-]+/ : /(?<![\w-])--?\w[\w+-]*/g) ?? [];
    return words.flatMap((word) => {
      const bare = word.replace(/^-+/, "");
      const spellings = [word, `--${bare}`, `-${bare}`, ...(word.match(/^-[A-Z]/) ?? [])];
      const known = spellings.find((each) => /^-/.test(each) && entries.has(each));
      const isNumber = /^\d+$/.test(word);
      return known && !isNumber ? byLikelihood(entries.get(known), text) : [];
    });
  }

  // What no English word looks like: a name with a dot, an underscore or an inner capital.
  function namesIn(text, entries) {
    const words = text.match(/[A-Za-z_]\w*(\.\w+)*/g) ?? [];
    return words.flatMap((word) => {
      const isUsed = words.length === 1 || text.startsWith(`${word}(`);
      const parts = word.split(".");
      const name = parts.pop();
      if (text.startsWith(`${word}[`)) return membersOf(name, entries.get("__getitem__"));
      if (!isUsed && !/[._]|.[A-Z]/.test(word)) return [];
      // A symbol may have a version or a suffix that the function's name lacks.
      const unversioned = name.replace(/(_v\d+)?(_pt[sd][sz])?$/, "");
      let found = entries.get(name) ?? entries.get(unversioned) ?? [];
      if (/^[a-z]+$/.test(word)) found = found.filter((each) => each.kind === "function");
      const members = membersOf(parts.pop(), found);
      return byLikelihood(members.length ? members : found, text).slice(0, MOST_OF_ONE_NAME);
    });
  }

  // A variable is mostly named after its class, as in "stream.capture".
  function membersOf(owner = "", found = []) {
    return found.filter(({ path }) => path.toLowerCase().split(".").at(-2) === owner.toLowerCase());
  }

  // In an error line, the status says most, and then the exception's class.
  return (text) => {
    const entries = (everyEntry ??= readEntries());
    const named = namesIn(text, entries);
    return new Set([
      ...named.filter(isStatus),
      ...statusesDescribed(text, entries),
      ...named.filter((entry) => entry.kind === "exception"),
      ...optionsIn(text, entries),
      ...statusesNumbered(text, entries),
      ...named,
    ]);
  };
})();
