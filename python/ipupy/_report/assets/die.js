// A map of one IPU's die, with a value on each tile. The worst tiles are ringed and listed.

const SHADES = ["#fde9b8", "#fbd08a", "#f8b064", "#f28b48", "#e4633a", "#cb3f34", "#a62434", "#751233"];
const NO_VALUE = "#e4e7eb";
const WORST_TILES = 5;
const MAP = { width: 236, height: 344, margin: 8, largestCell: 26 };

const shade = (share) => (share > 0 ? SHADES[Math.ceil(Math.min(share, 1) * SHADES.length) - 1] : NO_VALUE);

class DieMap {
  constructor(container, { positions, num_ipus }, unit, onChoose) {
    Object.assign(this, { positions, numIpus: num_ipus, unit, onChoose, tile: null });
    const [columns, rows] = [0, 1].map((axis) => 1 + highestOf(positions.map((position) => position[axis])));
    const room = [(MAP.width - 2 * MAP.margin) / columns, (MAP.height - 2 * MAP.margin) / rows];
    this.cell = Math.min(...room, MAP.largestCell);
    this.height = rows * this.cell + 2 * MAP.margin;
    this.title = element("h3");
    this.ipus = element("div", { className: "ipus", hidden: num_ipus === 1 });
    this.canvas = element("canvas");
    this.scale = element("div", { className: "scale" });
    this.note = element("p", { className: "note" });
    this.list = new Table(element("div", { className: "worst" }), { onChoose: (row) => onChoose(row.tile) });
    this.list.isChosen = (row) => row.tile === this.tile;
    container.append(this.title, this.ipus, this.canvas, this.scale, this.note, this.list.container);

    this.canvas.onclick = (event) => onChoose(this.tileAt(event.offsetX, event.offsetY));
    addTooltip(this.canvas, (x, y) => {
      const tile = this.tileAt(x, y);
      return tile === null ? null : `tile ${tile}: ${whole(this.values[tile])} ${unit}`;
    });
  }

  tileAt(x, y) {
    const [column, row] = [x, y].map((pixel) => Math.floor((pixel - MAP.margin) / this.cell));
    const found = this.positions.findIndex((position) => position[0] === column && position[1] === row);
    return found < 0 ? null : this.ipu * this.positions.length + found;
  }

  ipuOf(tile) {
    return Math.floor(tile / this.positions.length);
  }

  // Shows new values, on the IPU that has the worst of them. A tile above `limit` overflows.
  show(title, values, { limit = null, note = "" } = {}) {
    const tiles = Array.from(values.keys()).filter((tile) => values[tile] > 0);
    const worst = tiles.sort((a, b) => values[b] - values[a]).slice(0, WORST_TILES);
    const mean = values.reduce((a, b) => a + b, 0) / values.length;
    // The darkest shade is kept for tiles that stand out or are full, so an even load does not look alarming.
    const darkest = Math.max(highestOf(values), Math.min(2.5 * mean, limit ?? Infinity));
    Object.assign(this, { values, worst, mean, limit, darkest, ipu: this.ipuOf(worst[0] ?? 0) });
    this.title.textContent = this.title.title = title;
    const over = limit === null ? 0 : tiles.filter((tile) => values[tile] > limit).length;
    const overflow = over ? ` Over the limit of ${whole(limit)}, in black: ${whole(over)}.` : "";
    const spread = `The mean is ${whole(mean)}. Tiles in use: ${whole(tiles.length)} of ${whole(values.length)}.`;
    this.note.textContent = note || spread + overflow;
    const ramp = element("i");
    ramp.style.background = `linear-gradient(to right, ${SHADES})`;
    this.scale.replaceChildren("0", ramp, `${whole(this.darkest)} ${this.unit}`);
    const columns = [
      numberColumn("worst tile", "tile", String),
      numberColumn(this.unit, "value"),
      numberColumn("× mean", "value", (value) => (value / mean).toFixed(value < 10 * mean ? 1 : 0)),
    ];
    this.list.show(columns, worst.map((tile) => ({ tile, value: values[tile] })));
    this.draw();
  }

  mark(tile) {
    this.tile = tile;
    if (tile !== null) this.ipu = this.ipuOf(tile);
    this.list.draw();
    this.draw();
  }

  colour(value) {
    return this.limit !== null && value > this.limit ? "#000" : shade(value / this.darkest);
  }

  valuesOn(ipu) {
    return this.values.subarray(ipu * this.positions.length, (ipu + 1) * this.positions.length);
  }

  // An IPU's button has the colour of its worst tile.
  ipuButton(ipu) {
    const highest = highestOf(this.valuesOn(ipu));
    const button = element("button", { title: `IPU ${ipu}: at most ${whole(highest)} ${this.unit}` }, ipu);
    button.setAttribute("aria-pressed", ipu === this.ipu);
    button.style.background = this.colour(highest);
    button.style.color = highest > this.darkest / 2 || highest > (this.limit ?? Infinity) ? "#fff" : "#000";
    button.onclick = () => {
      this.ipu = ipu;
      this.draw();
    };
    return button;
  }

  draw() {
    this.ipus.replaceChildren(...Array.from({ length: this.numIpus }, (_, ipu) => this.ipuButton(ipu)));
    const context = freshContext(this.canvas, MAP.width, this.height);
    const corner = (tile) => this.positions[tile % this.positions.length].map((at) => MAP.margin + at * this.cell);
    this.valuesOn(this.ipu).forEach((value, tile) => {
      context.fillStyle = this.colour(value);
      context.fillRect(...corner(tile), 0.88 * this.cell, 0.88 * this.cell);
    });
    const ring = (tile, colour, radius) => {
      if (this.ipuOf(tile) !== this.ipu) return;
      context.beginPath();
      context.arc(...corner(tile).map((at) => at + 0.44 * this.cell), radius, 0, 2 * Math.PI);
      Object.assign(context, { strokeStyle: colour, lineWidth: 2 });
      context.stroke();
    };
    const radius = Math.max(7, 0.6 * this.cell);
    // Where all tiles are about equal, none of them deserves a ring.
    const outliers = this.worst.filter((tile) => this.values[tile] > 1.1 * this.mean);
    outliers.forEach((tile) => ring(tile, "#1d2530", radius));
    if (this.tile !== null) ring(this.tile, "#1266d4", radius + 3);
  }
}
