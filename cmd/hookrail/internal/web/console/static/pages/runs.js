import { get, poll } from '../lib/api.js';
import { fill, h, href } from '../lib/dom.js';
import { clock, count, dollars } from '../lib/format.js';
import { field, heading, loading, noEvents, note, pager, rangePicker, ranges, refreshOf, table, valuesOf } from '../lib/parts.js';

const columns = [
  ['Run', ({ tenant, id }) => h('a.main', { href: href('run', { tenant, id }) }, id), 'lead'],
  ['Tenant', (run) => run.tenant], ['Agents', (run) => run.agents.join(', ')], ['User', (run) => run.users.join(', ')],
  ['Calls', (run) => count(run.calls), 'number'], ['Denied', (run) => run.denied > 0 && count(run.denied), 'number bad-text'],
  ['Cost', (run) => run.cost_usd > 0 && dollars(run.cost_usd), 'number'], ['Last seen', (run) => clock(run.last_seen), 'number'],
];

export const runTable = (runs) => table(columns, runs, (run) => `${run.tenant}/${run.id}`);

export default function runs(main, query, signal) {
  const range = ranges.includes(query.range) ? query.range : '1h';
  const list = h('div.panel.flush', loading());
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = href('run', valuesOf(event.target));
  };
  main.append(
    heading('Runs', note(`With their calls in the last ${range}. A run’s own page has its totals.`), h('div.actions', rangePicker('runs', range))),
    h('form.filters', { role: 'search', onsubmit }, field('run id', 'id', { required: true }), field('tenant', 'tenant'), h('button.plain', 'Open')),
    list);
  poll(signal, refreshOf(range), async () => {
    if (list.querySelector('tbody:is(:hover, :focus-within)')) return;
    const found = await get('runs', { range, offset: query.offset }, signal);
    fill(list, found.total ? [runTable(found.items), pager('runs', query, found)] : noEvents(`No event in the last ${range} names a run`));
  }, { slow: true });
}
