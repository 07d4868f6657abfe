// Lists that unfold, and near names. Without scripts every list is whole.
const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function textButton(text, onclick) {
  return element("button", { className: "inline", type: "button", onclick }, text);
}

function unfolding(count, folded) {
  for (const part of folded) part.hidden = true;
  const button = textButton(`and ${count} more`, () => {
    for (const part of folded) part.hidden = false;
    button.remove();
  });
  button.classList.add("more");
  return button;
}

for (const rest of document.querySelectorAll(".rest")) {
  rest.before(" ", unfolding(rest.dataset.count, [rest]));
}
for (const table of document.querySelectorAll("table[data-shown]")) {
  const rows = [...table.tBodies[0].rows].slice(+table.dataset.shown);
  if (rows.length > 1) table.after(unfolding(rows.length.toLocaleString("en"), rows));
}

function editDistance(a, b) {
  let before = [];
  let above = Array.from({ length: b.length + 1 }, (_, k) => k);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let k = 1; k <= b.length; k++) {
      row[k] = Math.min(above[k] + 1, row[k - 1] + 1, above[k - 1] + (a[i - 1] !== b[k - 1]));
      const isSwap = i > 1 && k > 1 && a[i - 1] === b[k - 2] && a[i - 2] === b[k - 1];
      if (isSwap) row[k] = Math.min(row[k], before[k - 2] + 1);
    }
    [before, above] = [above, row];
  }
  return above[b.length];
}

// The five `names` nearest to a text. A name also counts by each of its words, and as the start
// of the text, so that "bilirubin" finds both "Total bilirubine" and "bili".
function nearNames(text, names) {
  const share = (own) => editDistance(text, own) / Math.max(text.length, own.length);
  const distance = (own) => Math.min(
    own.length > 2 && text.startsWith(own) ? 0.4 : 1,
    ...[...new Set([own, ...own.split(/[\s_.:-]+/)])].map(share),
  );
  return names.map((name) => [distance(name.toLowerCase()), name])
    .filter(([own]) => own <= 0.5).sort(([a], [b]) => a - b).slice(0, 5).map(([, name]) => name);
}

// Buttons that put one of some `names` into a search `field`.
function offers(heading, names, field) {
  const offer = (name) => textButton(name, () => {
    field.value = name;
    field.dispatchEvent(new Event("input"));
  });
  return names.flatMap((name, i) => [i ? ", " : ` ${heading} `, offer(name)]);
}
