// The two small charts: live memory, and traffic.

// `moments` has the name of each step and the bytes on all tiles there.
function drawLiveMemory(canvas, moments) {
  const [top, height] = [16, 110];
  const highest = Math.max(1, highestOf(moments.map(([, bytes]) => bytes)));
  const barWidth = () => canvas.parentElement.clientWidth / moments.length;
  const draw = () => {
    const context = freshContext(canvas, canvas.parentElement.clientWidth, top + height);
    const width = barWidth();
    context.fillText(`At most ${whole(highest)} bytes on all tiles. The steps are in the order of the text.`, 0, 7);
    context.fillStyle = "#7fa6cc";
    moments.forEach(([, bytes], index) => {
      context.rect(index * width, top + height, width, (-height * bytes) / highest);
    });
    context.fill();
  };
  draw();
  addEventListener("resize", draw);
  addTooltip(canvas, (x) => {
    const moment = moments[Math.floor(x / barWidth())];
    return moment && `${moment[0]}\n${whole(moment[1])} bytes`;
  });
}

// `entries` has a sender, a receiver and their bytes. `label` names one of the `size` senders.
function trafficFigure(title, entries, size, label) {
  const figure = element("div", {}, element("h3", {}, title));
  if (entries.length === 0) {
    figure.append(element("p", { className: "note" }, "No data passes."));
    return figure;
  }
  const side = 256;
  const [canvas, cell] = [element("canvas"), side / size];
  const highest = highestOf(entries.map(([, , bytes]) => bytes));
  const context = freshContext(canvas, side, side);
  context.fillStyle = NO_VALUE;
  context.fillRect(0, 0, side, side);
  for (const [from, to, bytes] of entries) {
    context.fillStyle = shade(bytes / highest);
    context.fillRect(to * cell, from * cell, cell, cell);
  }
  addTooltip(canvas, (x, y) => {
    const [to, from] = [x, y].map((pixel) => Math.min(size - 1, Math.floor(pixel / cell)));
    const bytes = entries.find((entry) => entry[0] === from && entry[1] === to)?.[2] ?? 0;
    return `From ${label(from)} to ${label(to)}: ${whole(bytes)} bytes`;
  });
  figure.append(canvas, element("p", { className: "note" }, `The darkest is ${whole(highest)} bytes.`));
  return figure;
}
