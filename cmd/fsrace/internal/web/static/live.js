// Keeps each part of a page that has the class "live" up to date, and leaves the keyboard's focus where it was.

const intervalMs = 5000;

/**
 * @param {Element} part
 * @param {Element} fresh
 */
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  part.replaceChildren(...fresh.childNodes);
  if (focused) {
    [...part.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}

/** @returns {Promise<void>} */
async function update() {
  const response = await fetch(location.pathname + "?live");
  if (!response.ok) {
    throw new Error(response.statusText);
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll(".live")) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.innerHTML !== part.innerHTML) {
      replace(part, fresh);
    }
  }
}

for (;;) {
  await new Promise((wake) => setTimeout(wake, intervalMs));
  if (!document.hidden) {
    const failed = await update().then(() => false, () => true);
    document.getElementById("stale")?.toggleAttribute("hidden", !failed);
  }
}

export {};
