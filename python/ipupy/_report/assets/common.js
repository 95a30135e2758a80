// What every page uses. The scripts of a page are joined into one module, so they share their names.
// A user's name only ever becomes a text node or text on a canvas, never markup.

const byId = (id) => document.getElementById(id);
const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const whole = (number) => wholeNumbers.format(number);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const inWords = (name) => name.replaceAll("_", " ");
const highestOf = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function readData() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Clears a canvas and gives it a size. It stays sharp on a dense screen.
function freshContext(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

// `describe` gives the text for a point of `target`, or nothing.
function addTooltip(target, describe) {
  const tooltip = byId("tooltip");
  target.addEventListener("pointerleave", () => (tooltip.hidden = true));
  target.addEventListener("pointermove", (event) => {
    tooltip.textContent = describe(event.offsetX, event.offsetY) ?? "";
    tooltip.hidden = !tooltip.textContent;
    tooltip.style.left = "0";
    tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight)}px`;
  });
}
