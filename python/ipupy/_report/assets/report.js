// The report: it fills the page, and passes what the reader chooses from one part to the others.

const data = await readData();
const { time, memory } = data;
const tiles = new TileVectors(data);
const NO_TILES = "The report does not have these tiles: the file is older, or they were left out to keep it small.";
const hasTiles = (row) => row.vector !== null;

const cyclesMap = new DieMap(byId("cycles-map"), data, "cycles", chooseTile);
const memoryMap = new DieMap(byId("memory-map"), data, "bytes", chooseTile);
const stepTable = new Table(byId("steps"), { search: byId("step-search"), onChoose: chooseSteps });
const variableTable = new Table(byId("variables"), { search: byId("variable-search"), onChoose: chooseVariable });
const timeline = time && new Timeline(byId("timeline"), time.steps, data.num_ipus, chooseSteps);

// `row` is a step or a group of steps. With `null`, the map shows the whole run.
function chooseSteps(row) {
  stepTable.isChosen = (other) => other === row;
  stepTable.draw();
  const members = row && (row.members?.map(([step, count]) => [time.steps[step], count]) ?? [[row, row.count]]);
  timeline.chosen = members && new Set(members.map(([step]) => step));
  timeline.draw();
  if (!row) {
    const working = Object.entries(time.activities).filter(([name]) => name !== "sync");
    return cyclesMap.show("Cycles of work in the whole run", tiles.sum(working.map(([, vector]) => [vector, 1])));
  }
  const known = members.filter(([step]) => hasTiles(step));
  const values = tiles.sum(known.map(([step, count]) => [step.vector, (step.times * count) / step.count]));
  cyclesMap.show(`Cycles of work in ${row.name}`, values, { note: known.length < members.length ? NO_TILES : "" });
}

function chooseVariable(row) {
  variableTable.isChosen = (other) => other === row;
  variableTable.draw();
  const vectors = row ? [row].filter(hasTiles).map((each) => each.vector) : Object.values(memory.categories);
  const values = tiles.sum(vectors.map((vector) => [vector, 1]));
  const options = { limit: memory.capacity, note: vectors.length ? "" : NO_TILES };
  memoryMap.show(row ? `Bytes of ${row.name}` : "Bytes at each tile's peak", values, options);
}

function chooseTile(tile) {
  if (time) cyclesMap.mark(tile);
  memoryMap.mark(tile);
  byId("tile-number").value = tile ?? "";
  const hint = "Choose a tile to see its steps and variables, or a step or a variable to see its tiles.";
  byId("tile").replaceChildren(...(tile === null ? [element("p", { className: "note" }, hint)] : describeTile(tile)));
}

// Lists the rows that have anything on a tile, with the largest first.
function tableOnTile(id, [title, unit], rows, amountOf, onChoose) {
  const table = new Table(element("div", { id }), { onChoose: ({ row }) => onChoose(row), pageSize: 5 });
  const entries = rows.filter(hasTiles).map((row) => ({ row, name: row.name, amount: amountOf(row) }));
  const columns = [textColumn(title, "name"), numberColumn(unit, "amount")];
  table.show(columns, entries.filter((entry) => entry.amount > 0), unit);
  if (!rows.every(hasTiles)) table.container.title = "The tiles of some rows are not in this report.";
  return rows.some(hasTiles) ? table.container : "";
}

function describeTile(tile) {
  const at = (vector) => tiles.valueAt(vector, tile);
  const breakdown = (vectors) => {
    const parts = Object.entries(vectors).filter(([, vector]) => at(vector) > 0);
    return parts.map(([name, vector]) => `${inWords(name)} ${whole(at(vector))}`).join(", ") || "none";
  };
  const parts = [element("h3", {}, `Tile ${tile}, on IPU ${memoryMap.ipuOf(tile)}`)];
  if (time) {
    const cyclesOf = (step) => at(step.vector) * step.times;
    parts.push(element("p", { className: "note" }, `Cycles: ${breakdown(time.activities)}.`));
    parts.push(tableOnTile("tile-steps", ["step", "cycles"], time.steps, cyclesOf, chooseSteps));
  }
  const moment = at(memory.peak_moment) - 1;
  const when = moment < 0 ? "throughout" : `at its peak, in ${memory.moment_names[moment]}`;
  const isLive = ({ live }) => !live || live.some(([start, end]) => start <= moment && moment <= end);
  const [live, bytesOf] = [memory.variables.filter(isLive), (variable) => at(variable.vector)];
  parts.push(element("p", { className: "note" }, `Bytes ${when}: ${breakdown(memory.categories)}.`));
  parts.push(tableOnTile("tile-variables", ["variable", "bytes"], live, bytesOf, chooseVariable));
  return parts;
}

function showSteps() {
  const by = byId("group-by").value;
  const shareOf = (row) => row.cycles / Math.max(1, time.total);
  const share = { title: "share", value: shareOf, format: percent, bar: shareOf };
  const costs = [numberColumn("count", "count"), numberColumn("cycles", "cycles"), share, numberColumn("bytes", "bytes")];
  if (by) {
    const steps = { title: "steps", value: (group) => group.members.length, format: whole };
    return stepTable.show([textColumn(inWords(by), "name"), steps, ...costs], time.groups[by], "cycles");
  }
  const columns = [textColumn("step", "name"), wordColumn("kind", "kind"), ...costs];
  columns.push(numberColumn("balance", "balance", percent), wordColumn("estimate", "estimate_source"));
  stepTable.show([...columns, textColumn("source line", "source")], time.steps, "cycles");
}

function showTimeline() {
  const spans = time[byId("timeline-mode").value];
  const notes = ["Drag to zoom in. The pale part of a bar is how long the mean tile waits."];
  if (spans === time.timeline) notes.push("All executions of a step are one bar, in the order of the program's text.");
  if (!time.executions) notes.push("With Engine(trace=True), each execution can be shown.");
  if (spans.is_cut_short) notes.push("The trace was full here, and the run went on.");
  if (spans.is_thinned) notes.push("The shortest steps are left out.");
  byId("timeline-note").textContent = notes.join(" ");
  timeline.show(spans);
}

function setUpTime() {
  if (!time.executions) Object.assign(byId("timeline-mode"), { value: "timeline", hidden: true });
  byId("timeline-mode").onchange = showTimeline;
  byId("zoom-out").onclick = () => timeline.zoom(0, Infinity);
  for (const kind of new Set(time.steps.map((step) => step.kind))) {
    byId("legend").append(element("span", {}, element("i", { style: `background: ${KIND_COLOURS[kind]}` }), inWords(kind)));
  }
  showTimeline();

  [...byId("group-by").options].filter(({ value }) => value && !time.groups[value]).forEach((option) => option.remove());
  byId("group-by").onchange = showSteps;
  showSteps();
  if (time.steps.length < time.num_steps) {
    byId("steps-note").textContent = `These are the ${whole(time.steps.length)} costliest of ${whole(time.num_steps)} steps.`;
  }

  const bins = Math.min(time.traffic_bins, tiles.numTiles);
  const firstTile = (bin) => Math.ceil((bin * tiles.numTiles) / bins);
  const tilesOf = (bin) => `tiles ${firstTile(bin)} to ${firstTile(bin + 1) - 1}`;
  byId("traffic").append(trafficFigure("Between tiles", time.tile_traffic, bins, tilesOf));
  // Traffic between replicas names the IPUs of the whole system.
  const ipus = Math.max(data.num_ipus, 1 + highestOf(time.ipu_traffic.map(([from, to]) => Math.max(from, to))));
  if (ipus > 1) byId("traffic").append(trafficFigure("Between IPUs", time.ipu_traffic, ipus, (ipu) => `IPU ${ipu}`));
}

function setUpMemory() {
  const when = ({ live }) => (live?.length ? `steps ${whole(live[0][0])} to ${whole(live.at(-1)[1])}` : "always");
  const columns = [textColumn("name", "name"), numberColumn("most on a tile", "highest"), numberColumn("bytes", "bytes")];
  columns.push(numberColumn("tiles", "tiles"), { title: "live", value: when, className: "word" });
  variableTable.show([...columns, textColumn("first used at", "source")], memory.variables, "most on a tile");
  const notes = memory.counts_only_variables ? ["Only variables are counted, since they alone do not fit."] : [];
  if (memory.variables.length < memory.num_variables) {
    notes.push(`These are the ${whole(memory.variables.length)} largest of ${whole(memory.num_variables)}.`);
  }
  byId("variables-note").textContent = notes.join(" ");
  byId("live-section").hidden = memory.live_bytes.length === 0;
  drawLiveMemory(byId("live"), memory.live_bytes);
}

function showFinding({ step = null, variable = null, tile = null }) {
  if (time) chooseSteps(time.steps.find((row) => row.index === step) ?? null);
  chooseVariable(memory.variables.find((row) => row.name === variable) ?? null);
  chooseTile(tile);
}

document.querySelectorAll(".needs-time").forEach((part) => (part.hidden = !time));
if (time) setUpTime();
setUpMemory();
document.querySelectorAll("#findings li").forEach((item, index) => {
  item.append(element("button", { onclick: () => showFinding(data.findings[index]) }, "Show"));
});
byId("clear").onclick = () => showFinding({});
byId("tile-number").max = tiles.numTiles - 1;
byId("tile-number").onchange = ({ target }) => chooseTile(target.value && target.validity.valid ? +target.value : null);
showFinding({});
document.body.dataset.ready = true;
