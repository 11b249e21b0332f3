// Draws a lane for each agent and model, a block for each step, the changes above and the cost below.

import { fill, h, svg } from "./dom.js";
import { hueOf } from "./palette.js";
import { Steps } from "./steps.js";
import { amount, changesText, dollars, dotted, serverText, valueText } from "./words.js";

const ROW = 22;
const COST_HEIGHT = 30;
const MARGIN = 14;
const STEP_WIDTH = { least: 58, most: 132 };
const LETTER_WIDTH = 6.2;
const MAX_CHANGE_ROWS = 3;
const MOVES = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

export class Timeline {
  #data = new Steps();
  #usage = {};
  #chosen = null;
  #width = STEP_WIDTH.least;
  #frame = 0;
  #following = true;
  #legend = h("div.legend");
  #chart = svg("svg", { "aria-hidden": "true" });
  #detail = h("p.detail", { role: "status" });
  #scroller;

  constructor(reveal) {
    const attributes = {
      tabindex: 0,
      role: "group",
      "aria-label": "Steps: arrow keys choose one, Enter shows it",
    };
    const scroller = (this.#scroller = h("div.scroller", attributes, this.#chart));
    this.node = h(
      "section.timeline",
      { "aria-label": "Timeline" },
      this.#legend,
      scroller,
      this.#detail,
    );
    const show = () => reveal(this.#data.steps[this.#chosen]?.id);
    let left = 0;
    scroller.addEventListener("scroll", () => {
      const { scrollLeft, scrollWidth, clientWidth } = scroller;
      if (scrollWidth - scrollLeft - clientWidth < MARGIN) this.#following = true;
      else if (scrollLeft < left) this.#following = false; // and not because the legend grew
      left = scrollLeft;
      this.#redraw();
    });
    scroller.addEventListener("click", ({ clientX }) => {
      this.#choose(
        Math.floor((clientX - this.#chart.getBoundingClientRect().left - MARGIN) / this.#width),
      );
      show();
    });
    scroller.addEventListener("keydown", (event) => {
      if (event.key === "Enter") show();
      if (!(event.key in MOVES)) return;
      event.preventDefault();
      this.#choose((this.#chosen ?? this.#data.steps.length) + MOVES[event.key]);
    });
    new ResizeObserver(() => this.#redraw()).observe(scroller);
  }

  show(events) {
    [this.#data, this.#chosen, this.#following] = [new Steps(), null, true];
    for (const event of events) this.take(event);
    fill(this.#detail);
  }

  take(event) {
    this.#data.take(event);
    this.#redraw();
  }

  showTotals(usage) {
    this.#usage = usage;
    this.#redraw();
  }

  #choose(wanted) {
    if (!this.#data.steps.length) return;
    const index = (this.#chosen = Math.max(0, Math.min(wanted, this.#data.steps.length - 1)));
    this.#following = false;
    this.#scroller.scrollLeft = this.#x(index + 0.5) - this.#scroller.clientWidth / 2;
    fill(this.#detail, describe(this.#data, index));
    this.#redraw();
  }

  #x(position) {
    return MARGIN + position * this.#width;
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  /** Only what is in view is drawn, however many steps there are. */
  #draw() {
    if (!this.node.isConnected) return; // its lanes would take the next session's colours
    const [{ steps }, scroller] = [this.#data, this.#scroller];
    const room = scroller.clientWidth - 2 * MARGIN;
    this.node.classList.toggle("empty", !steps.length);
    this.#width = Math.max(STEP_WIDTH.least, Math.min(room / (steps.length + 1), STEP_WIDTH.most));
    const right = Math.max(this.#x(steps.length + 0.8), scroller.clientWidth);
    const marks = this.#placeChanges(right);
    const top = ROW * marks.reduce((rows, { row }) => Math.max(rows, row + 1), 1);
    const lanes = new Map(steps.map((step) => [serverText(step), step]));
    const laneTop = (step) => top + ROW * [...lanes.keys()].indexOf(serverText(step));
    const dearest = steps.reduce((most, { usage }) => Math.max(most, usage?.cost ?? 0), 0);
    const floor = top + ROW * lanes.size + (dearest && COST_HEIGHT);
    this.#chart.setAttribute("width", Math.floor(right));
    this.#chart.setAttribute("height", floor + 1);
    if (this.#following) scroller.scrollLeft = right;

    const [left, edge] = [scroller.scrollLeft, scroller.scrollLeft + scroller.clientWidth];
    const first = Math.max(Math.floor(left / this.#width) - 1, 0);
    const inView = marks.filter(({ start, end }) => end > left && start < edge);
    const rule = (y) => svg("path.rule", { d: `M${left} ${y}H${edge}` });
    fill(
      this.#chart,
      [...lanes.values()].map((step) => rule(laneTop(step) + ROW / 2)),
      steps
        .slice(first, Math.ceil(edge / this.#width))
        .map((step, n) => this.#step(step, first + n, { y: laneTop(step), top, floor, dearest })),
      inView.map((mark) => this.#change(mark, laneTop)),
      inView.map(labelOf), // last, so that no line crosses one
    );
    const heading = h("div.heading", "Changes");
    heading.style.height = `${top}px`;
    fill(
      this.#legend,
      heading,
      [...lanes].map(([name, step]) => this.#lane(name, step)),
      dearest > 0 && h("div.heading.cost", "Cost"),
    );
  }

  #lane(name, step) {
    const total = this.#usage[`${step.agent}:${step.model}`]?.cost;
    return h(
      "div.lane",
      { "data-hue": hueOf(step), title: name },
      h("span", name),
      total > 0 && h("i", dollars(total)),
    );
  }

  #step(step, index, { y, top, floor, dearest }) {
    const [x, width, cost] = [this.#x(index) + 2, this.#width - 4, step.usage?.cost ?? 0];
    const live = !step.id && this.#data.running && index === this.#data.steps.length - 1;
    const cut = !step.id || ["aborted", "error"].includes(step.stop);
    const bar = cost && Math.max(2, ((COST_HEIGHT - 10) * cost) / dearest);
    return svg(
      `g.step${live ? ".live" : cut ? ".cut" : ""}${index === this.#chosen ? ".chosen" : ""}`,
      { "data-hue": hueOf(step) },
      svg("title", describe(this.#data, index)),
      step.opensTurn && svg("path.turn", { d: `M${x - 2} ${top}V${floor}` }),
      svg("rect.block", { x, y: y + 2, width, height: ROW - 4, rx: 4 }),
      svg("text.effort", { x: x + width / 2, y: y + ROW / 2 }, step.effort),
      cost > 0 && [
        svg("rect.spent", { x: x + 2, y: floor - bar, width: 6, height: bar, rx: 1 }),
        svg("text.price", { x: x + 11, y: floor - 1 }, dollars(cost)),
      ],
    );
  }

  /** Gives each change a row in which its line and its label meet no other. */
  #placeChanges(right) {
    const ends = Array(MAX_CHANGE_ROWS).fill(-Infinity);
    return this.#data.changes.map((change) => {
      const asked = this.#x(change.asked - (change.during ? 0.5 : 0));
      const settled = change.from === undefined ? null : Math.max(this.#x(change.from) + 14, asked);
      const lands = settled ?? (change.replaced ? asked : this.#x(this.#data.steps.length + 0.3));
      const label = dotted(
        ...Object.entries(change.changes).map(([key, { value }]) => valueText(key, value)),
      );
      const length = LETTER_WIDTH * label.length + MARGIN;
      const before = lands + length > right && asked > length;
      const [start, end] = before ? [asked - length, lands + MARGIN] : [asked - 6, lands + length];
      const free = ends.findIndex((taken) => taken <= start);
      const row = free < 0 ? ends.indexOf(Math.min(...ends)) : free;
      ends[row] = end;
      return { change, asked, lands, label: free >= 0 && label, before, start, end, row };
    });
  }

  #change({ change, asked, lands, row }, laneTop) {
    const y = ROW * row + ROW / 2;
    const [during, landing] = [change.during && change.asked - 1, change.from].map(
      (at) => this.#data.steps[at],
    );
    return svg(
      `g.change.${landing ? "settled" : change.replaced ? "replaced" : "awaited"}`,
      svg("title", changesText(change.changes)),
      during && svg("path.drop", { d: `M${asked} ${y}V${laneTop(during) + 2}` }),
      svg("path.wait", { d: `M${asked} ${y}H${lands}` }),
      landing && svg("path.land", { d: `M${lands} ${y}V${laneTop(landing) + 2}` }),
      svg("circle.asked", { cx: asked, cy: y, r: 3.5 }),
      landing && svg("circle.landed", { cx: lands, cy: y, r: 3.5 }),
    );
  }
}

const labelOf = ({ change, asked, lands, label, before, row }) =>
  svg(
    `text.change-label${before ? ".before" : ""}${change.replaced ? ".replaced" : ""}`,
    { x: before ? asked - 9 : lands + 9, y: ROW * row + ROW / 2 },
    label,
  );

function describe({ steps, changes }, index) {
  const { usage, effort } = steps[index];
  const said = (label, test) =>
    changes.filter(test).map((each) => `${label}: ${changesText(each.changes)}`);
  return dotted(
    serverText(steps[index]),
    effort,
    usage
      ? `${amount(usage.input + usage.cache_read + usage.cache_write)} in, ${amount(usage.output)} out`
      : "no reply",
    usage?.cost && dollars(usage.cost),
    ...said("requested during this step", ({ asked, during }) => during && asked === index + 1),
    ...said("in effect from this step", ({ from }) => from === index),
  );
}
