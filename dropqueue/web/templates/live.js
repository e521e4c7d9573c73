// Asks for the page again and swaps in the parts that move, so the server alone turns figures into markup.
"use strict";

async function refresh() {
  const offline = document.getElementById("offline");
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(8000) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const id of ["estate", "batches", "progress", "workers"]) {
      const [shown, next] = [document, fresh].map((page) => page.getElementById(id));
      if (shown.innerHTML !== next.innerHTML) shown.replaceWith(next);
    }
    document.title = fresh.title;
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
  setTimeout(refresh, 2000);
}

setTimeout(refresh, 2000);
