// Keeps parts of a page up to date from the server's events.

/**
 * Calls `onEvent` with the text of each event, and reconnects for as long as it takes.
 * @param {string} url
 * @param {(text: string) => void} onEvent
 * @returns {() => void} Stops watching.
 */
export function watch(url, onEvent) {
  /** @type {EventSource | undefined} */
  let source;
  let retry = 0;

  function close() {
    clearTimeout(retry);
    source?.close();
  }

  function open() {
    close();
    // A browser has six connections to a server, so a tab in the background gives up its own.
    if (document.hidden) return;
    source = new EventSource(url);
    source.onmessage = (event) => {
      showStale(false);
      onEvent(event.data);
    };
    source.addEventListener("stale", () => showStale(true));
    // The browser would give up for good after a 503. The spread keeps a crowd from returning at once.
    source.onerror = () => {
      close();
      showStale(true);
      retry = setTimeout(open, 500 + Math.random() * 2000);
    };
  }

  const stopped = new AbortController();
  document.addEventListener("visibilitychange", open, { signal: stopped.signal });
  open();
  return () => {
    stopped.abort();
    close();
    showStale(false);
  };
}

/** @param {boolean} stale */
function showStale(stale) {
  const note = document.getElementById("connection");
  if (note) note.textContent = stale ? "Reconnecting. The figures may be old." : "";
}

/**
 * Makes each element of the page look like the one in `html` with the same id.
 * @param {string} html Rendered, and so escaped, by the server.
 */
export function patch(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  for (const fresh of [...template.content.children]) {
    const old = document.getElementById(fresh.id);
    if (old) morph(old, fresh);
  }
}

/**
 * Changes only what differs, so that focus, a press in progress and transitions all survive.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let twin = next;
    while (twin && idOf(child) && idOf(twin) !== idOf(child)) twin = twin.nextSibling;
    if (twin?.nodeName === child.nodeName && idOf(twin) === idOf(child)) {
      if (twin === next) next = twin.nextSibling;
      else old.insertBefore(twin, next);
      morph(twin, child);
    } else {
      if (child instanceof Element) child.classList.add("arrived");
      old.insertBefore(child, next);
    }
  }
  while (next) {
    const spare = next;
    next = next.nextSibling;
    spare.remove();
  }
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}
