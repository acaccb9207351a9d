// Fetches a learner's page again whenever the class rush opens, ends or is reset.

import { patch, watch } from "./live.js";

let latest = 0;

async function refresh() {
  const mine = ++latest;
  try {
    const response = await fetch("/join", { signal: AbortSignal.timeout(5000) });
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== latest) return;
    const rush = page.getElementById("rush");
    // Without it, the class has ended or this learner was removed.
    if (rush) patch(rush.outerHTML);
    else location.replace("/join");
  } catch {
    setTimeout(() => mine === latest && refresh(), 1000);
  }
}

if (document.getElementById("rush")) watch("/join/events", refresh);
