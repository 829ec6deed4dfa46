const overview = document.getElementById("overview"), view = document.getElementById("table");
const pages = new Map([...document.querySelectorAll("[data-table]")].map(each => [each.dataset.table, each]));
let opened = null, scrolled = 0;

async function unpacked(page) {
  const bytes = Uint8Array.from(atob(page.textContent), letter => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// The address is #table/day.
async function navigate() {
  const address = location.hash, [name, day] = address.slice(1).split("/").map(decodeURIComponent);
  const page = pages.get(name) ?? null, isNew = page !== opened;
  if (page && isNew) {
    const html = await unpacked(page);
    if (address !== location.hash) return;
    if (!opened) scrolled = scrollY;
    view.innerHTML = html;
  }
  opened = page;
  overview.hidden = Boolean(page);
  view.hidden = !page;
  if (isNew) scrollTo(0, page ? 0 : scrolled);
  if (page) showDay(day);
}

function showDay(day) {
  const days = [...view.querySelectorAll("[data-day]")];
  const asked = days.find(each => each.dataset.day === day);
  const shown = asked ? day : document.getElementById("days")?.dataset.first;
  for (const each of days) each.hidden = each.dataset.day !== shown;
  for (const each of view.querySelectorAll("[data-opens]")) each.ariaCurrent = each.dataset.opens === shown;
  asked?.firstElementChild.scrollIntoView({ block: "nearest" });
}

function search(within) {
  const words = within.querySelector("input").value.toLowerCase().split(/\s+/);
  const health = within.querySelector("[aria-pressed=true]")?.dataset.health;
  for (const each of within.querySelectorAll("[data-words]")) {
    const text = (within === view ? each.querySelector("h3").textContent : `${each.dataset.words} ${each.textContent}`).toLowerCase();
    each.hidden = !words.every(word => text.includes(word)) || Boolean(health && each.dataset.is !== health);
  }
  for (const list of within.querySelectorAll("[data-list]")) list.hidden = !list.querySelector("[data-words]:not([hidden])");
  document.getElementById("nothing").hidden = Boolean(overview.querySelector("[data-list]:not([hidden])"));
}

addEventListener("input", ({ target }) => search(target.closest("main")));
addEventListener("click", ({ target }) => {
  if (!target.dataset.health) return;
  for (const each of overview.querySelectorAll("[data-health]")) each.ariaPressed = each === target && each.ariaPressed !== "true";
  search(overview);
});
addEventListener("hashchange", navigate);
navigate();
