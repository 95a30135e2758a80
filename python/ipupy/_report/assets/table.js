// A table that can be sorted and searched. It shows its first rows, and more on request.
//
// A column has a `title` and gives each row's `value`. A column of numbers also has a `format`, and may
// have a `bar`, which gives a share from -1 to 1 to draw behind the number.

const textColumn = (title, key) => ({ title, value: (row) => row[key] });
const wordColumn = (title, key) => ({ title, value: (row) => inWords(row[key]), className: "word" });
const numberColumn = (title, key, format = whole) => ({ title, value: (row) => row[key], format });

class Table {
  constructor(container, { search, onChoose, pageSize = 15 } = {}) {
    Object.assign(this, { container, search, onChoose, pageSize, isChosen: () => false });
    search?.addEventListener("input", () => this.draw());
  }

  // `sortBy` is the title of a column of numbers. Without it, the rows keep their order.
  show(columns, rows, sortBy) {
    const sorted = columns.find((column) => column.title === sortBy);
    Object.assign(this, { columns, rows, sorted, isDescending: true, limit: this.pageSize });
    this.draw();
  }

  matchingRows() {
    const words = (this.search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const texts = this.columns.filter((column) => !column.format);
    const rows = this.rows.filter((row) =>
      words.every((word) => texts.some((column) => column.value(row).toLowerCase().includes(word))),
    );
    if (!this.sorted) return rows;
    const { value, format } = this.sorted;
    const order = format ? (a, b) => (a > b) - (a < b) : new Intl.Collator("en", { numeric: true }).compare;
    return rows.sort((a, b) => (this.isDescending ? -1 : 1) * order(value(a), value(b)));
  }

  heading(column) {
    const onclick = () => {
      this.isDescending = column === this.sorted ? !this.isDescending : Boolean(column.format);
      this.sorted = column;
      this.draw();
    };
    const button = element("button", { onclick }, column.title);
    const heading = element("th", { className: column.format ? "number" : "" }, button);
    if (column === this.sorted) heading.setAttribute("aria-sort", this.isDescending ? "descending" : "ascending");
    return heading;
  }

  cell(column, row) {
    const value = column.value(row);
    if (!column.format) return element("td", { className: column.className ?? "" }, value);
    const cell = element("td", { className: "number" }, column.format(value, row));
    if (column.bar) {
      const share = column.bar(row);
      const [colour, end] = [share < 0 ? "#a9dfbf" : "#f8c9a8", percent(Math.abs(share))];
      cell.style.background = `linear-gradient(to left, ${colour} ${end}, transparent ${end})`;
    }
    return cell;
  }

  line(row) {
    const line = element("tr", {}, ...this.columns.map((column) => this.cell(column, row)));
    if (this.onChoose) {
      Object.assign(line, { className: this.isChosen(row) ? "choosable chosen" : "choosable", tabIndex: 0 });
      line.onclick = () => this.onChoose(row);
      line.onkeydown = (event) => event.key === "Enter" && this.onChoose(row);
    }
    return line;
  }

  draw() {
    const rows = this.matchingRows();
    const head = element("thead", {}, element("tr", {}, ...this.columns.map((column) => this.heading(column))));
    const body = element("tbody", {}, ...rows.slice(0, this.limit).map((row) => this.line(row)));
    this.container.replaceChildren(element("table", {}, head, body));
    if (rows.length === 0) this.container.append(element("p", { className: "note" }, "There are none."));
    if (rows.length > this.limit) {
      const onclick = () => {
        this.limit *= 4;
        this.draw();
      };
      this.container.append(element("button", { onclick }, `Show more (${whole(rows.length - this.limit)} left)`));
    }
  }
}
