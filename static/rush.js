// Starts the rush without leaving the page, and shows its board until it is over.

import { patch, watch } from "./live.js";

const form = /** @type {HTMLFormElement} */ (document.getElementById("rush"));

async function start() {
  const reply = await fetch(form.action, { method: "POST", headers: { accept: "application/json" } });
  const { events, detail } = await reply.json();
  if (!reply.ok) return refuse(detail);
  const stop = watch(events, (html) => {
    patch(html);
    if (!document.querySelector("#board[data-over]")) return;
    stop();
    form.ariaBusy = "false";
  });
}

/** @param {string} cause */
function refuse(cause) {
  Object.assign(document.getElementById("outcome") ?? {}, { className: "notice bad", textContent: cause });
  form.ariaBusy = "false";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  start().catch(() => refuse("The shop did not answer. Is it still running?"));
});
