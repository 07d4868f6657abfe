// Finding variables. Without scripts every card shows, and the browser's own search finds one.
const [find, view, count, list, more] = ["find", "view", "count", "cards", "more"].map(byId);
const names = JSON.parse(list.dataset.names);
const cards = [...list.children];
const nameOf = (card) => names[card.id.slice(1)].toLowerCase();
const FEW = 12;
let showAll = false;

function update() {
  const wanted = find.value.trim().toLowerCase();
  // A whole name comes before the names that contain it: "g1" before "g10".
  const exact = cards.filter((card) => nameOf(card) === wanted);
  const found = [...new Set([...exact, ...cards.filter((card) => nameOf(card).includes(wanted))])];
  const isSideBySide = !["main", "all"].includes(view.value);
  const named = cards.filter((card) => card.matches(".named"));
  const isOpening = !wanted && !showAll && !isSideBySide && cards.length > FEW && named.length;
  const shown = isOpening ? named : found.slice(0, showAll ? undefined : isSideBySide ? 40 : FEW);
  for (const card of cards) card.hidden = !shown.includes(card);
  list.className = `view-${view.value}${isSideBySide ? " only" : ""}`;
  count.replaceChildren(`${shown.length} of ${names.length.toLocaleString("en")} shown`);
  if (isOpening) count.append(": those that the summary names");
  const without = names.filter((name, j) => name.toLowerCase().includes(wanted) && !byId(`v${j}`));
  if (wanted && without.length) {
    const some = without.slice(0, 3).join(", ") + (without.length > 3 ? ", \u2026" : "");
    count.append(`. Not drawn on this page: ${some}`);
  } else if (!found.length) {
    const near = offers("Did you mean", nearNames(wanted, names), find);
    count.replaceChildren("No name has that in it.", ...near, near.length ? "?" : "");
  }
  more.hidden = shown.length === found.length;
  more.textContent = `Show all ${found.length}`;
}

find.addEventListener("input", update);
view.addEventListener("change", update);
more.addEventListener("click", () => {
  showAll = true;
  update();
});
update();
byId("finder").hidden = false;

// A network shows one variable's neighbours: under the pointer, or picked by a tap or from a list.
for (const figure of document.querySelectorAll(".diagram:has(.node)")) {
  const parts = [...figure.querySelectorAll("[data-of]")];
  const ends = (part) => part.dataset.of.split(" ");
  const nodes = parts.filter((part) => part.matches(".node")).map((part) => part.dataset.of);
  const options = nodes.map((j) => new Option(names[j], j));
  const picker = element("select", {}, new Option("no variable", ""), ...options);
  const said = element("output");
  figure.append(element("label", {}, "Neighbours of ", picker), said);

  function highlight(j) {
    const edges = parts.filter((part) => ends(part).length > 1 && ends(part).includes(j));
    const near = new Set([j, ...edges.flatMap(ends)]);
    for (const part of parts) {
      const isLit = ends(part).length > 1 ? edges.includes(part) : near.has(part.dataset.of);
      part.classList.toggle("faded", Boolean(j) && !isLit);
    }
    const other = (edge) => `${names[ends(edge).find((k) => k !== j)]} (${edge.classList[0]})`;
    said.textContent = j && (edges.map(other).join(", ") || "It has no direct link in this drawing.");
  }

  const nodeAt = ({ target }) => (nodes.includes(target.dataset.of) ? target.dataset.of : "");
  const drawing = figure.querySelector("svg");
  picker.onchange = drawing.onpointerleave = () => highlight(picker.value);
  drawing.onpointerover = (event) => highlight(nodeAt(event) || picker.value);
  drawing.onclick = (event) => highlight((picker.value = nodeAt(event)));
}
