import { get, poll } from '../lib/api.js';
import { Chart } from '../lib/chart.js';
import { fill, h } from '../lib/dom.js';
import { compact, count, dollars, duration, percent } from '../lib/format.js';
import { heading, loading, meter, noEvents, note, panel, rangePicker, ranges, refreshOf, tile } from '../lib/parts.js';
import { costTile } from './spend.js';

const series = (...all) => all.map(([key, name, tone]) => ({ key, name, tone }));
const counted = { axis: compact, exact: count };
const definitions = [
  { title: 'Calls', ...counted, series: series(['continued', 'Continued', 'calm'], ['handled', 'Handled', 'info'], ['paused', 'Paused', 'warn'], ['denied', 'Denied', 'bad'], ['unrecorded', 'Unrecorded', 'person']) },
  { title: 'Denials', ...counted, series: series(['by_policy', 'By policy', 'bad'], ['faults', 'By a fault or a bad event', 'warn']) },
  { title: 'Cost', axis: (amount) => `$${compact(amount)}`, exact: dollars, least: 0.004, series: series(['cost_usd', 'Priced calls', 'accent']) },
  { title: 'Tokens', ...counted, series: series(['input_tokens', 'Input', 'accent'], ['output_tokens', 'Output', 'calm']) },
  { title: 'Time to decide', lines: true, axis: duration, exact: duration, series: series(['p50_us', 'Median', 'accent'], ['p99_us', '99th percentile', 'warn']) },
];

function ranking(title, ranks, tone) {
  return panel(title, ranks.length
    ? ranks.map(({ name, value }) => h('div.rank', h('span', name || '(no name)'), h('b', compact(value)), meter(value / ranks[0].value, tone)))
    : note('None in this period.'));
}

export default function charts(main, query, signal) {
  const range = ranges.includes(query.range) ? query.range : '5m';
  const state = h('div', { role: 'status' }, loading());
  const [hint, tiles, ranks] = [h('div'), h('div.tiles'), h('div.ranks')];
  const drawn = definitions.map((definition) => new Chart(definition, signal));
  main.append(heading('Charts', state, h('div.actions', rangePicker('charts', range))), hint, tiles, h('div.charts', drawn.map((chart) => chart.node)), ranks);

  poll(signal, refreshOf(range), async () => {
    const view = await get('history', { range }, signal);
    const { total } = view;
    for (const point of [total, ...view.points]) {
      point.by_policy = point.denied - point.faults;
      // A call can be denied in a later step than it began in.
      point.continued = Math.max(point.calls - point.handled - point.paused - point.denied, 0);
    }
    const decided = total.p50_us !== undefined;
    fill(state);
    fill(hint, !decided && panel('', noEvents(`No decisions in the last ${range}`)));
    fill(tiles,
      tile('Calls', count(total.calls), `in the last ${range}`),
      tile('Denied', count(total.denied), `${percent(total.denied, total.calls)} of calls`),
      costTile(total),
      tile('Tokens', compact(total.input_tokens + total.output_tokens), 'as agents reported them'),
      tile('Time to decide', decided ? duration(total.p50_us) : '–', decided ? `median; 99% within ${duration(total.p99_us)}` : 'median'));
    for (const chart of drawn) chart.show(view);
    fill(ranks,
      ranking('Denied by', view.denied_by, 'bad'), ranking('Denied calls', view.denied_calls, 'bad'),
      ranking('Tokens by model', view.models, 'accent'), ranking('Tokens by agent', view.consumers, 'accent'));
  }, { slow: true });
}
