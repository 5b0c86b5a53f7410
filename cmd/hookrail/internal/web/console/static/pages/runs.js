import { poll } from '../lib/api.js';
import { fill, h, href } from '../lib/dom.js';
import { outcomeBadge, outcomeOf } from '../lib/entries.js';
import { Feed } from '../lib/feed.js';
import { count, second } from '../lib/format.js';
import { field, heading, loading, noEvents, note, table, valuesOf } from '../lib/parts.js';

const recent = 500;

// runsIn groups rows, which are newest first, by their run.
function runsIn(rows) {
  const groups = Map.groupBy(rows.filter((row) => row.record?.run?.id), ({ record }) => `${record.tenant}/${record.run.id}`);
  return [...groups].map(([key, own]) => ({ key, ...own[0], records: own.map((row) => row.record).reverse() }));
}

const columns = [
  ['Run', ({ record, sequence }) => h('a.main', { href: href('run', { tenant: record.tenant, id: record.run.id, at: sequence }) }, record.run.id), 'lead'],
  ['Tenant', ({ record }) => record.tenant],
  ['Agents', ({ records }) => [...new Set(records.map((record) => record.agent))].join(' → ')],
  ['User', ({ record }) => record.run.user],
  ['Decisions', ({ records }) => count(records.length), 'number'],
  ['Denied', ({ records }) => records.filter((record) => record.verdict === 'deny').length || '', 'number bad-text'],
  ['Latest', ({ record }) => [outcomeBadge(outcomeOf(record)), ' ', record.name]],
  ['At', ({ time }) => second(time), 'number'],
];

export default function runs(main, _query, signal) {
  const list = h('div.panel.flush', loading());
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = href('run', valuesOf(event.target));
  };
  main.append(
    heading('Runs', note(`Those among the latest ${recent} decisions. Find an older one by its id.`)),
    h('form.filters', { role: 'search', onsubmit }, field('run id', 'id', { required: true }), field('tenant', 'tenant'), h('button.plain', 'Open')),
    list);
  const feed = new Feed({}, recent, signal);
  poll(signal, 3000, async () => {
    const isHeld = feed.last !== null && list.querySelector('tbody:is(:hover, :focus-within)');
    if (isHeld || !await feed.follow()) return;
    feed.keepNewest(recent);
    const found = runsIn(feed.rows);
    fill(list, found.length ? table(columns, found, (run) => run.key) : noEvents('No recent event names a run'));
  });
}
