// What scripts add to every page: countdowns, live parts, and forms that are sent once.

import { patch, watch } from "./live.js";

/** How far the shop's clock is ahead of this device's, which may be set to anything. */
const clock = document.querySelector("meta[name=shop-clock]")?.getAttribute("content");
const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
const arrival = Date.now() - (performance.now() - (load?.responseStart ?? 0));
const ahead = clock ? Date.parse(clock) - arrival : 0;

/** @param {string | null} moment */
function secondsTo(moment) {
  return (Date.parse(moment ?? "") - Date.now() - ahead) / 1000;
}

/** @param {number} seconds Under a day. */
function countdown(seconds) {
  const digits = new Date(Math.ceil(seconds) * 1000).toISOString().slice(11, 19);
  return `in ${digits.replace(/^(00:0?|0)/, "")}`;
}

/** @param {number} seconds */
function ago(seconds) {
  const words = new Intl.RelativeTimeFormat("en");
  if (seconds < 5) return "just now";
  if (seconds < 60) return words.format(-Math.floor(seconds), "second");
  return words.format(-Math.floor(seconds / 60), "minute");
}

function tick() {
  for (const time of document.querySelectorAll("time[data-tick]")) {
    const seconds = secondsTo(time.getAttribute("datetime"));
    // Further off, the server's own words are close enough.
    if (seconds < -7200 || seconds > 86399) continue;
    const text = seconds > 0 ? countdown(seconds) : ago(-seconds);
    if (time.textContent !== text) time.textContent = text;
  }
  for (const hold of document.querySelectorAll("[data-until]")) {
    if (secondsTo(hold.getAttribute("data-until")) > 0) continue;
    hold.removeAttribute("data-until");
    location.replace(hold.getAttribute("data-then") ?? "");
  }
}

tick();
setInterval(tick, 200);

for (const part of document.querySelectorAll("[data-live]")) {
  watch(part.getAttribute("data-live") ?? "", (html) => {
    patch(html);
    tick();
  });
}

// The server makes a repeat harmless. This only keeps a second click from delaying the first.
document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (event.defaultPrevented) return;
  if (form.ariaBusy === "true") return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = "false"), 3000);
});

// A page that the Back button brings out of the cache has old figures and a used key.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});
