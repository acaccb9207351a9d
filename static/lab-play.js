// Makes a lesson's moves without leaving the page, and adds the keyboard and the clicker.

import { patch } from "./live.js";

/** Milliseconds between the moves of a schedule that plays by itself. */
const MOVE_INTERVAL = 900;
const FORWARD = ["ArrowRight", "PageDown"];
/** @type {Record<string, string>} */
const PRESSES = { ArrowLeft: "undo", PageUp: "undo", a: "a", b: "b", c: "c" };

const form = /** @type {HTMLFormElement} */ (document.getElementById("play"));
/** On bad Wi-Fi presses come faster than their answers, so they are sent one at a time. */
let queue = Promise.resolve();
/** Counts the learner's presses. Any of them stops a schedule that is playing. */
let presses = 0;

/** @param {string} css */
const find = (css) => /** @type {HTMLElement | null} */ (form.querySelector(css));
/** @param {string} value */
const button = (value) => find(`button[value="${value}"]:enabled`);

/** @param {string} text */
function say(text) {
  const note = document.getElementById("connection");
  if (note) note.textContent = text;
}

/**
 * A press that an earlier one has made impossible is dropped.
 * @param {string} value
 * @returns {Promise<boolean>} Whether the screen changed.
 */
async function send(value) {
  if (!button(value)) return false;
  const body = new URLSearchParams(/** @type {any} */ (new FormData(form)));
  body.set("press", value);
  const slow = setTimeout(say, 400, value === "search" ? "Trying every schedule…" : "Waiting for the shop…");
  try {
    const headers = { accept: "text/html, application/problem+json" };
    const signal = AbortSignal.timeout(10000);
    const response = await fetch(form.action, { method: "POST", headers, body, signal });
    if (response.ok) show(await response.text());
    say(response.ok ? "" : (await response.json()).detail);
    return response.ok;
  } catch {
    say("The shop did not answer. Press again.");
    return false;
  } finally {
    clearTimeout(slow);
  }
}

/** @param {string} page */
function show(page) {
  const hintWasOpen = Boolean(find("#hint[open]"));
  patch(page);
  find("#hint")?.toggleAttribute("open", hintWasOpen);
  history.replaceState(null, "", find("#share")?.getAttribute("href"));
}

/** @param {() => unknown} action */
function enqueue(action) {
  presses += 1;
  queue = queue.then(action).then(() => {});
}

/** Makes the moves that lie ahead, until the learner presses something. */
function playOn() {
  const before = presses;
  setTimeout(() => {
    queue = queue.then(async () => {
      if (presses === before && (await send("next")) && presses === before) playOn();
    });
  }, MOVE_INTERVAL);
}

/** The clicker's one button: the next move, or else whatever the lesson leads to. */
function goOn() {
  const target = button("next") ?? find("[data-onward=first]") ?? find("[data-onward]");
  return target instanceof HTMLButtonElement ? send(target.value) : target?.click();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { value } = /** @type {HTMLButtonElement} */ (event.submitter);
  enqueue(async () => {
    if (!(await send(value)) || !["search", "replay"].includes(value)) return;
    if (!button("next") || find("[data-onward=first]")) return find("#findings")?.scrollIntoView({ block: "nearest" });
    find(".stage")?.scrollIntoView({ block: "nearest" });
    playOn();
  });
});

addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const value = PRESSES[event.key] ?? PRESSES[event.key.toLowerCase()];
  if (!value && !FORWARD.includes(event.key)) return;
  event.preventDefault();
  if (!event.repeat) enqueue(value ? () => send(value) : goOn);
});
