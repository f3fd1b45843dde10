// The sidebar is longer than a screen, and would open at its top on every page.
"use strict";

(() => {
  const sidebar = document.querySelector(".sidebar-scroll");
  const current = sidebar?.querySelector(".current-page > a");
  if (!current) return;
  const { top, bottom, height } = sidebar.getBoundingClientRect();
  const place = current.getBoundingClientRect();
  if (place.bottom > bottom) {
    sidebar.scrollTo({ top: place.top - top - height / 2, behavior: "instant" });
  }
})();
