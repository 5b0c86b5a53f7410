import { get, poll } from '../lib/api.js';
import { Chart } from '../lib/chart.js';
import { fill, h, link } from '../lib/dom.js';
import { compact, count, day, dollars, duration, percent, second } from '../lib/format.js';
import { heading, loading, meter, noEvents, note, panel, rangePicker, ranges } from '../lib/parts.js';

const series = (...all) => all.map(([key, name, tone]) => ({ key, name, tone }));
const counted = { axis: compact, exact: count };
const definitions = [
  { title: 'Calls', ...counted, series: series(['continued', 'Continued', 'calm'], ['handled', 'Handled', 'info'], ['paused', 'Paused', 'warn'], ['stopped', 'Denied', 'bad'], ['unrecorded', 'Unrecorded', 'person']) },
  { title: 'Denials', ...counted, series: series(['denied', 'By policy', 'bad'], ['faults', 'By a fault or a bad event', 'warn']) },
  { title: 'Time to decide', lines: true, axis: duration, exact: duration, series: series(['p50_us', 'Median', 'accent'], ['p99_us', '99th percentile', 'warn']) },
  { title: 'Spend in tokens', ...counted, series: series(['input_tokens', 'Input', 'accent'], ['output_tokens', 'Output', 'calm']) },
];

export const historyState = (view) => view.loading && note(`Loading history: complete back to ${day(view.complete_from)} ${second(view.complete_from)}…`);

const tile = (name, value, detail) => h('div.panel.tile', h('span.muted', name), h('strong', value), h('span.muted', detail));

function ranking(title, ranks, tone, label = (name) => name || '(no name)') {
  return panel(title, ranks.length
    ? ranks.map(({ name, value }) => h('div.rank', h('span', label(name)), h('b', compact(value)), meter(value / ranks[0].value, tone)))
    : note('None in this period.'));
}

function dollarTile({ hook, window, shadow, dollars: amount }) {
  return tile(link('budgets', { find: hook }, hook, shadow && ' (shadow)'), dollars(amount), { none: 'settled in all', day: 'settled today, UTC' }[window] ?? `settled this ${window}`);
}

export default function charts(main, query, signal) {
  const range = ranges.includes(query.range) ? query.range : '5m';
  const state = h('div', { role: 'status' }, loading());
  const [hint, tiles, spend, ranks] = [h('div'), h('div.contents'), h('div.contents'), h('div.ranks')];
  const drawn = definitions.map((definition) => new Chart(definition, signal));
  main.append(heading('Charts', state, h('div.actions', rangePicker('charts', range))),
    hint, h('div.tiles', tiles, spend), h('div.charts', drawn.map((chart) => chart.node)), ranks);

  // On a busy stream an update takes a few requests. Showing each would make the charts flicker.
  let unshownUpdates = 0;
  poll(signal, 3000, async () => {
    const view = await get('history', { range }, signal);
    if (view.loading && unshownUpdates-- > 0) return true;
    unshownUpdates = view.loading ? 0 : 5;
    const { total } = view;
    for (const point of [total, ...view.points]) point.stopped = point.denied + point.faults;
    const calls = total.continued + total.handled + total.paused + total.stopped;
    fill(state, historyState(view));
    fill(hint, !calls && !view.loading && panel('', noEvents(`No decisions in the last ${range}`)));
    fill(tiles,
      tile('Decisions', count(calls), `in the last ${range}`),
      tile('Denied', count(total.stopped), `${percent(total.stopped, calls)} of decisions`),
      tile('Time to decide', calls ? duration(total.p50_us) : '–', calls ? `median; 99% within ${duration(total.p99_us)}` : 'median'),
      tile('Tokens', compact(total.input_tokens + total.output_tokens), 'as agents reported them'));
    for (const chart of drawn) chart.show(view);
    fill(ranks,
      ranking('Denied by', view.denied_by, 'bad'), ranking('Denied calls', view.denied_calls, 'bad'),
      ranking('Tokens by model', view.models, 'accent'), ranking('Tokens by agent', view.consumers, 'accent'));
    return view.loading;
  });
  // Records hold no prices, so dollars come from the budgets that count them.
  poll(signal, 10_000, async () => fill(spend, (await get('budgets', {}, signal)).spend.map(dollarTile)));
}
