import { fill, h, svg } from './dom.js';
import { day, minute, second, span } from './format.js';
import { table } from './parts.js';

const height = 180;
const margin = { top: 10, right: 8, bottom: 22, left: 52 };

// ticks returns round values from 0 to at least `most`. Steps are no finer than a quarter of `least`.
function ticks(most, least = 4) {
  const rough = Math.max(most, least) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.max(1, Math.ceil(most / step)) + 1 }, (_, i) => i * step);
}

// A Chart draws series { key, name, tone } over time, as stacked bars or as lines.
export class Chart {
  #plot = h('div.plot', { tabindex: 0, role: 'img' });
  #legend = h('div.legend');
  #unit = h('span.muted');
  #table = h('div.scroll', { tabindex: 0 });
  #picked = null;

  constructor({ title, series, lines, axis, exact, least }, signal) {
    Object.assign(this, { title, series, lines, axis, exact, least });
    this.details = h('details', { ontoggle: () => this.#draw() }, h('summary', 'Table'), this.#table);
    this.node = h('figure.panel.chart', h('figcaption', h('h2', title), this.#unit), this.#legend, this.#plot, this.details);
    this.#plot.ariaLabel = `${title} over time. The table below has the same figures.`;
    this.#plot.onpointermove = (event) => this.#pick(Math.floor((event.clientX - this.#plot.getBoundingClientRect().left - margin.left) / this.slot));
    this.#plot.onpointerleave = this.#plot.onblur = () => this.#pick(null);
    this.#plot.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step && this.view) this.#pick((this.#picked ?? this.view.points.length) + step);
    };
    addEventListener('resize', () => this.#draw(), { signal });
  }

  show(view) {
    this.view = view;
    this.#draw();
  }

  #pick(index) {
    if (!this.view) return;
    const picked = index === null ? null : Math.min(Math.max(index, 0), this.view.points.length - 1);
    if (picked === this.#picked) return;
    this.#picked = picked;
    this.#draw();
  }

  #when(time) { return this.view.step_seconds < 60 ? second(time) : `${day(time)} ${minute(time)}`; }

  #value(point, key) { return point[key] === undefined ? '–' : this.exact(point[key]); }

  #draw() {
    if (!this.view) return;
    const { points, total, step_seconds: step } = this.view;
    const picked = points[this.#picked];
    fill(this.#unit, picked ? `at ${this.#when(picked.time)}` : `per ${span(step * 1000)}`);
    fill(this.#legend, this.series.map(({ key, name, tone }) => h('span', h(`i.${tone}`), name, h('b', this.#value(picked ?? total, key)))));
    fill(this.#plot, this.#picture());
    if (!this.details.open) return;
    const columns = this.series.map(({ key, name }) => [name, (point) => this.#value(point, key), 'number']);
    fill(this.#table, table([['From', (point) => this.#when(point.time)], ...columns], points.toReversed()));
  }

  #picture() {
    const { points } = this.view;
    const width = Math.max(this.#plot.clientWidth, 200);
    const bottom = height - margin.bottom;
    this.slot = (width - margin.left - margin.right) / points.length;
    const tallest = (point) => this.series.reduce((most, { key }) => (this.lines ? Math.max(most, point[key] ?? 0) : most + point[key]), 0);
    const levels = ticks(Math.max(...points.map(tallest)), this.least);
    const x = (index) => margin.left + index * this.slot;
    const y = (value) => bottom - (bottom - margin.top) * value / levels.at(-1);
    const band = (style, from, slots) => svg(`rect.${style}`, { x: x(from), y: margin.top, width: slots * this.slot, height: bottom - margin.top });
    return svg('svg', { width, height, 'aria-hidden': 'true' },
      this.#picked !== null && band('picked', this.#picked, 1),
      levels.map((level) => [
        svg('line.grid', { x1: margin.left, x2: width - margin.right, y1: y(level), y2: y(level) }),
        svg('text', { x: margin.left - 6, y: y(level) + 4, 'text-anchor': 'end' }, level ? this.axis(level) : '0'),
      ]),
      this.#timeAxis(x, width),
      this.lines ? this.#lines(x, y) : this.#bars(x, y));
  }

  // timeAxis marks round local times, as many as fit.
  #timeAxis(x, width) {
    const { points, step_seconds: step } = this.view;
    const start = new Date(points[0].time) / 1000;
    const every = [60, 120, 600, 1200, 1800, 10_800, 21_600, 43_200, 86_400, 172_800, 345_600].find((s) => s / step * this.slot >= 60) ?? 864_000;
    const zone = new Date(start * 1000).getTimezoneOffset() * 60;
    const marks = [];
    for (let at = Math.ceil((start - zone) / every) * every + zone; x((at - start) / step) < width - 18; at += every) {
      const place = x((at - start) / step);
      marks.push(
        svg('line.grid', { x1: place, x2: place, y1: height - margin.bottom, y2: height - margin.bottom + 4 }),
        svg('text', { x: place, y: height - 5, 'text-anchor': 'middle' }, (every < 86_400 ? minute : day)(at * 1000)));
    }
    return marks;
  }

  #bars(x, y) {
    return this.view.points.map((point, index) => {
      let top = y(0);
      return this.series.filter(({ key }) => point[key] > 0).map(({ key, tone }) => {
        // A single denial among thousands of calls must still show.
        const tall = Math.max(y(0) - y(point[key]), 1);
        top -= tall;
        return svg(`rect.${tone}`, { x: x(index + 0.1), y: top, width: this.slot * 0.8, height: tall });
      });
    });
  }

  // A line breaks where there was no call. A point with no neighbour shows as a dot.
  #lines(x, y) {
    const { points } = this.view;
    return this.series.map(({ key, tone }) => svg(`path.${tone}`, {
      d: points.map((point, index) => {
        if (point[key] === undefined) return '';
        return `${points[index - 1]?.[key] === undefined ? 'M' : 'L'}${x(index + 0.5)} ${y(point[key])}h0`;
      }).join(''),
    }));
  }
}
