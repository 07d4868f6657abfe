// Draw one subject from `data`, whose arrays subjects_page.py packs. The address names the subject.
const [find, filter, count, more] = ["find", "filter", "count", "more"].map(byId);
const { subjects, grid, variables } = data;
const STEPS = 2 ** 16 - 1;
const MOST_CHARTS = 24;
const across = (time) => (WIDTH * (time - grid[0])) / (grid.at(-1) - grid[0]);
const within = (value, most) => Math.min(Math.max(value, 0), most);
let current = 0;

function unpacked(text, Type) {
  return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

// A subject's frame, dots and lines. A variable packs only the curves that have observations.
function curveOf(variable, i) {
  variable.arrays ??= [
    unpacked(variable.frames, Float64Array),
    ...[variable.dots, variable.lines].map((text) => unpacked(text, Uint16Array)),
  ];
  const [frames, dots, lines] = variable.arrays;
  const sizes = variable.counts.slice(0, i + 1).filter(Boolean)
    .map((own, k) => Math.ceil(own / frames[4 * k + 3]));
  const k = sizes.length - 1;
  const end = sizes.reduce((a, b) => a + b);
  const [low, high, last, stride] = frames.subarray(4 * k, 4 * k + 4);
  const up = (step) => HEIGHT * (1 - step / STEPS);
  const line = (row) => grid.map((time, r) => [across(time), up(lines[(3 * k + row) * grid.length + r])]);
  return {
    low, high, last, stride,
    dots: Array.from({ length: sizes[k] }, (_, m) => 2 * (end - sizes[k] + m))
      .map((m) => [(WIDTH * dots[m]) / STEPS, up(dots[m + 1])]),
    lines: lines.length ? [0, 1, 2].map(line) : [],
  };
}

function roundNumbers(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= 5);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, k) => +((first + k) * step).toPrecision(12));
}

// The parts of a line before and after the place `x`.
function cutAt(points, x) {
  const k = points.findIndex(([own]) => own > x);
  if (k < 1) return k ? [points, []] : [[], points];
  const [[x0, y0], [x1, y1]] = [points[k - 1], points[k]];
  const joint = [x, y0 + ((y1 - y0) * (x - x0)) / (x1 - x0)];
  return [[...points.slice(0, k), joint], [joint, ...points.slice(k)]];
}

function chartOf(variable, i, flagged) {
  const { low, high, last, stride, dots, lines } = curveOf(variable, i);
  const up = (value) => within((HEIGHT * (high - value)) / (high - low), HEIGHT);
  const path = (style, d) => shape("path", { class: style, d });
  const place = ([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const line = (style, points) => path(style, points.length ? `M${points.map(place).join(" ")}` : "");
  const ticks = roundNumbers(low, high);
  const label = (tick) => {
    const text = Math.abs(tick) < 1e9 ? `${tick}` : tick.toExponential();
    return shape("text", { x: 25 * Math.max(text.length - 4, 0), y: up(tick) }, text);
  };
  const parts = [
    path("rule", ticks.map((tick) => `M0 ${up(tick)}h${WIDTH}`).join("")),
    shape("g", { class: "up", transform: "translate(-12 0)" }, ...ticks.map(label)),
    shape("use", { href: "#time" }),
  ];
  const dotStyle = dots.length > 200 ? "dots" : "observed";
  const marks = path(dotStyle, dots.map((dot) => `M${place(dot)}h0`).join(""));
  if (dotStyle === "dots") parts.push(marks);
  if (lines.length) {
    const [fit, lower, upper] = lines.map((own) => cutAt(own, across(last)));
    // A line that leaves the frame would otherwise run along its edge, as if it were level.
    const inside = (points) => points.filter((_, r) => [r - 1, r, r + 1]
      .some((k) => points[k]?.[1] > 0 && points[k][1] < HEIGHT));
    ["", "-late"].forEach((ending, k) => parts.push(
      line(`band${ending}`, [...lower[k], ...upper[k].reverse()]), line(`fit${ending}`, inside(fit[k])),
    ));
    parts.push(line("centre", inside(grid.map((time, r) => [across(time), up(variable.mean[r])]))));
  }
  if (dotStyle !== "dots") parts.push(marks);
  const notes = stride > 1 ? [`1 point in ${stride} drawn`] : [];
  let offScale = 0;
  for (const row of flagged.filter((own) => own.dataset.variable === variable.name)) {
    const [time, value] = [2, 3].map((k) => +row.cells[k].textContent);
    offScale += value < low || value > high || within(across(time), WIDTH) !== across(time);
    parts.push(path("flagged", `M${within(across(time), WIDTH) - 12} ${up(value) - 12}l24 24m0-24l-24 24`));
  }
  if (offScale) notes.push(`${offScale} off scale, at the edge`);
  const title = `${variable.label} of subject ${subjects[i]}`;
  const figure = element("figure", {},
    element("figcaption", {}, element("bdi", {}, variable.label)),
    shape("svg", { viewBox: VIEW_BOX, role: "img", "aria-label": title }, ...parts),
    element("small", {}, element("span", {}, notes.join("; "))));
  addEnlarger(figure);
  return figure;
}

function show(i, most = MOST_CHARTS) {
  current = i;
  const flagged = [...document.querySelectorAll("#values tbody tr")]
    .filter((row) => row.cells[0].textContent === subjects[i]);
  const hasFlag = (own) => flagged.some((row) => row.dataset.variable === own.name);
  const wanted = variables.filter((own) => own.label.toLowerCase().includes(filter.value.trim().toLowerCase()));
  const seen = wanted.filter((own) => own.counts[i]).sort((a, b) => hasFlag(b) - hasFlag(a));
  const absent = wanted.filter((own) => !own.counts[i]).map((own) => own.label);
  byId("who").textContent = `Subject ${subjects[i]}`;
  byId("about").textContent = [
    data.groups?.[i] && `In the ${data.groups[i] === 1 ? "larger" : "smaller"} of the two groups that the report finds.`,
    flagged.length && `Values listed below: ${flagged.length}.`,
    absent.length && `Nothing to draw of ${absent.join(", ")}.`,
    !wanted.length && "No variable on this page has that in its name.",
  ].filter(Boolean).join(" ");
  byId("charts").replaceChildren(...seen.slice(0, most).map((own) => chartOf(own, i, flagged)));
  more.hidden = seen.length <= most;
  more.textContent = `Show all ${seen.length}`;
  count.textContent = `${i + 1} of ${subjects.length.toLocaleString("en")}`;
}

function search() {
  const wanted = find.value.trim().toLowerCase();
  const same = subjects.includes(find.value) ? find.value : subjects.find((id) => id.toLowerCase() === wanted);
  if (same !== undefined || !wanted) return show(same === undefined ? current : subjects.indexOf(same));
  const holding = subjects.filter((id) => id.toLowerCase().includes(wanted)).slice(0, 5);
  const near = holding.length ? holding : nearNames(wanted, subjects);
  const where = subjects.length < data.nSubjects ? " that this page draws" : "";
  count.replaceChildren(`No subject${where} has that id.`, ...offers("Did you mean", near, find), near.length ? "?" : "");
  for (const id of ["who", "about", "charts"]) byId(id).replaceChildren();
  more.hidden = true;
}

function goTo(id) {
  find.value = id;
  search();
}

function followAddress() {
  if (!location.hash.startsWith("#id=")) return;
  goTo(decodeURIComponent(location.hash.slice(4)));
  byId("finder").scrollIntoView();
}

find.oninput = filter.oninput = search;
more.onclick = () => show(current, Infinity);
byId("previous").onclick = () => goTo(subjects.at(current - 1));
byId("next").onclick = () => goTo(subjects[(current + 1) % subjects.length]);
// A second click on the same link changes no address.
byId("values").addEventListener("click", ({ target }) => target.hash === location.hash && followAddress());
window.onhashchange = followAddress;
byId("finder").hidden = false;
show(0);
followAddress();
