// Enlarge any figure, and save it with its title and key.
const SVG = "http://www.w3.org/2000/svg";
const LOOKS = [
  "fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-linecap", "stroke-linejoin",
  "opacity", "font-size", "font-weight", "text-anchor", "dominant-baseline", "image-rendering",
];
const viewer = document.body.appendChild(element("dialog"));
viewer.addEventListener("click", (event) => event.target === viewer && viewer.close());

function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function addEnlarger(figure) {
  const button = textButton("Enlarge or save", () => enlarge(figure));
  button.classList.add("enlarge");
  button.ariaLabel = `Enlarge or save: ${titleOf(figure)}`;
  figure.append(button);
  if (!figure.matches(".diagram")) figure.querySelector("svg, img").onclick = button.onclick;
}

function titleOf(figure) {
  const picture = figure.querySelector("svg, img");
  return picture.alt ?? picture.getAttribute("aria-label");
}

function enlarge(figure) {
  const [title, copy] = [titleOf(figure), figure.cloneNode(true)];
  for (const part of copy.querySelectorAll("button, label, output, .narrow")) part.remove();
  for (const use of copy.querySelectorAll("use")) {
    use.replaceWith(...byId("time").cloneNode(true).children);
  }
  copy.classList.remove("wide");
  const button = (text, onclick) => element("button", { onclick }, text);
  const image = copy.querySelector("img");
  const savers = image ? [button("Save PNG", () => download(image.src, title, "png"))] : [
    button("Save SVG", () => download(standalone(copy, title), title, "svg")),
    button("Save PNG", async () => download(await painted(standalone(copy, title)), title, "png")),
  ];
  const bar = element("div", {}, ...savers, button("Close", () => viewer.close()));
  viewer.replaceChildren(element("h3", {}, title), bar, copy);
  viewer.showModal();
}

// The address of an SVG file that needs no style sheet, so that any editor reads it.
function standalone(figure, title) {
  const source = figure.querySelector("svg");
  const file = source.cloneNode(true);
  const originals = source.querySelectorAll("*");
  file.querySelectorAll("*").forEach((part, i) => {
    const style = getComputedStyle(originals[i]);
    for (const name of LOOKS) part.setAttribute(name, style.getPropertyValue(name));
    part.removeAttribute("style");
  });
  const { x, y, width, height } = source.viewBox.baseVal;
  const size = parseFloat(getComputedStyle(source.querySelector("text")).fontSize);
  const line = (up, fontSize, ...parts) => shape(
    "text", { x: x + width / 2, y: up, "font-size": fontSize, "text-anchor": "middle" }, ...parts,
  );
  const key = [...figure.querySelectorAll("small span")].flatMap((note) => {
    const swatch = note.querySelector("i") && getComputedStyle(note.querySelector("i"));
    const stroke = { solid: "\u2501", dashed: "- -", dotted: "\u00b7\u00b7\u00b7" };
    const mark = swatch ? shape("tspan", { fill: swatch.color }, stroke[swatch.borderTopStyle]) : "";
    return [mark, ` ${note.textContent}\u2003`];
  });
  const box = { x, y: y - 2 * size, width, height: height + 4 * size };
  file.prepend(shape("rect", { ...box, fill: "white" }));
  file.append(line(y - 0.6 * size, Math.min(size, (1.6 * width) / title.length), title));
  file.append(line(y + height + size, size, ...key));
  const whole = { viewBox: Object.values(box).join(" "), width, height: box.height };
  for (const [name, value] of Object.entries(whole)) file.setAttribute(name, value);
  file.setAttribute("font-family", "sans-serif");
  return `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(file))}`;
}

async function painted(address) {
  const image = element("img", { src: address });
  await image.decode();
  const scale = Math.max(2000 / image.width, 1);
  const canvas = element("canvas", { width: scale * image.width, height: scale * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}

function download(href, title, ending) {
  const name = title.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 80);
  element("a", { href, download: `${name}.${ending}` }).click();
}

document.querySelectorAll("figure").forEach(addEnlarger);
