// Finding variables. Without scripts every card shows, and the browser's own search finds one.
const [finder, find, view, count, list, more] = ["finder", "find", "view", "count", "cards", "more"]
  .map((id) => document.getElementById(id));
const cards = [...list.children];
const names = cards.map((card) => card.querySelector("h3").textContent.toLowerCase());
let showAll = false;

function update() {
  const wanted = find.value.trim().toLowerCase();
  // A whole name comes before the names that contain it: "g1" before "g10".
  const exact = cards.filter((_, j) => names[j] === wanted);
  const found = new Set([...exact, ...cards.filter((_, j) => names[j].includes(wanted))]);
  const shown = new Set([...found].slice(0, showAll ? undefined : view.value ? 40 : 10));
  for (const card of cards) card.hidden = !shown.has(card);
  list.className = view.value && `only only-${view.value}`;
  count.textContent = found.size ? `${shown.size} of ${cards.length} shown` : "No name has that in it";
  more.hidden = shown.size === found.size;
  more.textContent = `Show all ${found.size}`;
}

find.addEventListener("input", update);
view.addEventListener("change", update);
more.addEventListener("click", () => {
  showAll = true;
  update();
});
update();
finder.hidden = false;
document.documentElement.className = "";
