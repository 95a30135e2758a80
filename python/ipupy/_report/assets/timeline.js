// The steps over time, with a lane for each IPU. Dragging zooms in, and a click chooses a step.

const KIND_COLOURS = {
  compute: "#d1495b",
  copy: "#ed9b6b",
  exchange: "#30638e",
  global_exchange: "#6a4c93",
  host_exchange: "#00897b",
  sync: "#d9b02c",
};
const TIMELINE = { labelWidth: 48, axisHeight: 18, shortestDrag: 5 };

class Timeline {
  constructor(canvas, steps, numIpus, onChoose) {
    Object.assign(this, { canvas, steps, numIpus, chosen: null, drag: null });
    this.laneHeight = Math.max(12, Math.min(40, Math.floor(240 / numIpus)));
    addTooltip(canvas, (x, y) => this.describe(this.spanAt(x, y)));
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = [event.offsetX, event.offsetX];
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return;
      this.drag[1] = event.offsetX;
      this.draw();
    };
    canvas.onpointercancel = () => (this.drag = null);
    canvas.onpointerup = (event) => {
      if (!this.drag) return;
      const [from, to] = this.drag.sort((a, b) => a - b);
      this.drag = null;
      if (to - from >= TIMELINE.shortestDrag) return this.zoom(this.cycleAt(from), this.cycleAt(to));
      const span = this.spanAt(event.offsetX, event.offsetY);
      onChoose(span < 0 ? null : steps[this.spans.step[span]]);
    };
    addEventListener("resize", () => this.draw());
  }

  show(spans) {
    this.spans = spans;
    this.end = Math.max(1, highestOf(spans.start.map((start, span) => start + spans.cycles[span])));
    this.zoom(0, this.end);
  }

  zoom(from, to) {
    this.from = Math.min(Math.max(0, Math.floor(from)), this.end - 1);
    this.to = Math.min(this.end, Math.max(Math.ceil(to), this.from + 10));
    this.draw();
  }

  cycleAt(x) {
    return this.from + (x - TIMELINE.labelWidth) / this.pixelsPerCycle;
  }

  pixelAt(cycle) {
    return TIMELINE.labelWidth + (Math.min(Math.max(cycle, this.from), this.to) - this.from) * this.pixelsPerCycle;
  }

  spanAt(x, y) {
    const [ipu, cycle] = [Math.floor(y / this.laneHeight), this.cycleAt(x)];
    const { start, cycles, first_ipu, num_ipus } = this.spans;
    const isOnLane = (span) => first_ipu[span] <= ipu && ipu < first_ipu[span] + num_ipus[span];
    return start.findIndex((begin, span) => begin <= cycle && cycle < begin + cycles[span] && isOnLane(span));
  }

  describe(span) {
    if (span < 0) return null;
    const { step, start, cycles, count, sync } = this.spans;
    const { name, kind } = this.steps[step[span]];
    const times = count[span] > 1 ? ` in ${whole(count[span])} executions` : "";
    const time = `${inWords(kind)}: ${whole(cycles[span])} cycles${times}, from cycle ${whole(start[span])}`;
    return `${name}\n${time}\nThe mean tile waits for ${percent(sync[span] / cycles[span])} of that.`;
  }

  drawSpan(context, span) {
    const { step, start, cycles, sync, first_ipu, num_ipus } = this.spans;
    if (start[span] >= this.to || start[span] + cycles[span] <= this.from) return;
    const row = this.steps[step[span]];
    const left = this.pixelAt(start[span]);
    const exact = this.pixelAt(start[span] + cycles[span]) - left;
    // A gap keeps neighbouring executions apart wherever there is room for one.
    const width = exact > 4 ? exact - 1 : Math.max(exact, 0.05);
    const height = this.laneHeight - 3;
    const working = height * (1 - Math.min(1, sync[span] / cycles[span]));
    const opacity = !this.chosen || this.chosen.has(row) ? 1 : 0.25;
    for (let ipu = first_ipu[span]; ipu < first_ipu[span] + num_ipus[span]; ipu++) {
      const top = ipu * this.laneHeight;
      Object.assign(context, { fillStyle: KIND_COLOURS[row.kind], globalAlpha: 0.4 * opacity });
      context.fillRect(left, top, width, height);
      context.globalAlpha = opacity;
      context.fillRect(left, top + height - working, width, working);
      if (width > 40 && height > 12) {
        const letters = Math.floor((width - 6) / 6.5);
        context.fillStyle = working > height - 7 ? "#fff" : "#1d2530";
        context.fillText(row.name.length > letters ? `…${row.name.slice(1 - letters)}` : row.name, left + 3, top + 8);
      }
    }
    context.globalAlpha = 1;
  }

  draw() {
    const [width, height] = [this.canvas.parentElement.clientWidth, this.numIpus * this.laneHeight];
    const context = freshContext(this.canvas, width, height + TIMELINE.axisHeight);
    this.pixelsPerCycle = (width - TIMELINE.labelWidth) / (this.to - this.from);
    for (let ipu = 0; ipu < this.numIpus; ipu++) {
      context.fillStyle = "#f1f3f6";
      context.fillRect(TIMELINE.labelWidth, ipu * this.laneHeight, width, this.laneHeight - 3);
      context.fillStyle = "#1d2530";
      context.fillText(`IPU ${ipu}`, 0, (ipu + 0.5) * this.laneHeight - 1);
    }
    this.spans.step.forEach((_, span) => this.drawSpan(context, span));
    context.fillStyle = "#5a6575";
    context.fillText("cycle", 0, height + 8);
    for (const [share, alignment] of [[0, "left"], [0.25, "center"], [0.5, "center"], [0.75, "center"], [1, "right"]]) {
      const cycle = this.from + share * (this.to - this.from);
      context.textAlign = alignment;
      context.fillText(whole(cycle), this.pixelAt(cycle), height + 8);
    }
    if (this.drag) {
      context.fillStyle = "#1266d440";
      context.fillRect(this.drag[0], 0, this.drag[1] - this.drag[0], height);
    }
    const range = `from cycle ${whole(this.from)} to ${whole(this.to)}`;
    this.canvas.setAttribute("aria-label", `The steps of each IPU, ${range}`);
  }
}
