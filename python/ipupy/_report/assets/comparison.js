// Two runs side by side. The steps that changed most come first.

const data = await readData();
const changeOf = (row) => row.after - row.before;
const signed = (number, format) => (number > 0 ? "+" : "") + format(number);

function relativeChange(share, row) {
  if (row.before === 0) return "new";
  return row.after === 0 ? "gone" : signed(share, percent);
}

// `scaleOf` gives the change that would fill a row's bar.
function comparedColumns(title, scaleOf) {
  return [
    textColumn(title, "name"),
    numberColumn("A", "before"),
    numberColumn("B", "after"),
    {
      title: "change",
      value: (row) => Math.abs(changeOf(row)),
      format: (_, row) => signed(changeOf(row), whole),
      bar: (row) => changeOf(row) / scaleOf(row),
    },
    { title: "relative", value: (row) => changeOf(row) / row.before, format: relativeChange },
  ];
}

function verdict({ before, after }) {
  if (before === after) return "B takes as long as A.";
  const factor = (Math.max(before, after) / Math.min(before, after)).toFixed(2);
  return after < before ? `B is ${factor} times as fast as A.` : `B takes ${factor} times as long as A.`;
}

const duration = data.totals.find((row) => row.name === "nanoseconds");
if (duration?.before && duration.after) byId("verdict").textContent = verdict(duration);
new Table(byId("totals")).show(comparedColumns("", (row) => Math.max(row.before, row.after)), data.totals);

const largest = Math.max(1, highestOf(data.steps.map((row) => Math.abs(changeOf(row)))));
const columns = [...comparedColumns("step", () => largest), textColumn("source line", "source")];
new Table(byId("steps"), { search: byId("step-search"), pageSize: 30 }).show(columns, data.steps, "change");
if (data.steps.length < data.num_steps) {
  byId("steps-note").textContent = `These ${whole(data.steps.length)} of ${whole(data.num_steps)} changed most.`;
}
document.body.dataset.ready = true;
