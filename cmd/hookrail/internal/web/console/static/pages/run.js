import { get, poll } from '../lib/api.js';
import { fill, h, href } from '../lib/dom.js';
import { outcomeOf, title, toneOf, verdictBadge, why } from '../lib/entries.js';
import { Feed } from '../lib/feed.js';
import { clock, count, dollars, duration } from '../lib/format.js';
import { button, empty, facts, heading, loading, meter, panel } from '../lib/parts.js';
import { runTable } from './runs.js';
import { askToStop } from './stops.js';

const rowsAtOnce = 2000;

// A step stands at the time when its wait began. Its bar starts there, or for an after event when its call did.
const stepsOf = (rows) => rows.map((row) => {
  const at = Number(new Date(row.began ?? row.time));
  return { ...row, at, start: at - (row.record?.result?.duration_ms ?? 0), end: Date.parse(row.time) };
}).sort((a, b) => a.at - b.at);

function timeline(steps, agents) {
  const start = Math.min(...steps.map((step) => step.start));
  const length = Math.max(Math.max(...steps.map((step) => step.end)) - start, 1);
  const titles = { time: 'At', who: 'Agent', verdict: 'Verdict', point: 'Point', name: 'Call', why: 'Hooks', bar: `0 to ${duration(length * 1000)}` };
  const stepRow = (step) => {
    const { record, sequence } = step;
    const lane = agents.indexOf(record?.agent);
    return h('tr', { 'data-row': sequence, tabindex: -1, 'data-verdict': record?.verdict },
      h('td.time', h('a.main', { href: href('decision', { sequence }), title: step.time }, `+${((step.at - start) / 1000).toFixed(3)} s`)),
      h('td.who', record && [h(`i.lane.lane${lane % 4}`, { style: { marginLeft: `${Math.min(lane, 5) * 10}px` } }), record.agent]),
      h('td.verdict', verdictBadge(step)),
      h('td.point', record?.point),
      h('td.name', record?.point === 'before_handoff' && '→ ', title(step)),
      h('td.why', why(step)),
      h('td.bar', meter((step.end - step.start) / length, record && outcomeOf(record) !== 'continue' ? toneOf(record) : `lane${Math.max(lane, 0) % 4}`, (step.start - start) / length)));
  };
  return h('table.entries.timeline',
    h('thead', h('tr', Object.entries(titles).map(([style, text]) => h(`th.${style}`, { scope: 'col' }, text)))), h('tbody', steps.map(stepRow)));
}

function summaryOf(totals, agents) {
  return h('section.panel.summary', facts([
    ['Tenant', totals.tenant], ['User', totals.users.join(', ')], ['Agents', [...new Set([...agents, ...totals.agents])].join(' → ')],
    ['Last seen', clock(totals.last_seen)], ['Calls', count(totals.calls)], ['Denied', count(totals.denied)],
    ['Tokens', count(totals.input_tokens + totals.output_tokens)], ['Cost', totals.cost_usd > 0 && dollars(totals.cost_usd)],
    ['Unpriced calls', totals.unpriced_calls > 0 && count(totals.unpriced_calls)],
  ]));
}

const notFound = () => panel('', empty('No decision of this run was found', 'Its id and tenant must match exactly.'));

// An id names a run only within a tenant.
function chooseTenant(main, id, signal) {
  const body = h('div', loading());
  main.append(heading(`Run ${id}`), body);
  poll(signal, 3000, async () => {
    const { items } = await get('runs', { run: id }, signal);
    if (items.length === 1 && items[0].tenant) location.replace(href('run', { tenant: items[0].tenant, id }));
    else fill(body, items.length ? panel('Several tenants have a run with this id', runTable(items)) : notFound());
  }, { slow: true });
}

export default function run(main, { tenant, id }, signal) {
  if (!id) return location.replace(href('runs'));
  if (!tenant) return chooseTenant(main, id, signal);
  const body = h('div', loading());
  const feed = new Feed({ tenant, run: id }, 500, signal);
  let mostRows = rowsAtOnce;
  let totals;
  main.append(heading(`Run ${id}`, h('div.actions.acts', button('Stop this run…', () => askToStop({ tenant, run: id })))), body);

  const nextGap = () => feed.rows.length < mostRows && feed.items.find((item) => item.before);
  const readOn = () => {
    mostRows = feed.rows.length + rowsAtOnce;
    refresh();
  };
  function show() {
    const rows = feed.rows.reverse();
    const agents = [...new Set(rows.map((row) => row.record?.agent))].filter(Boolean);
    const isPartial = feed.items.some((item) => item.before);
    fill(body,
      totals && summaryOf(totals, agents),
      isPartial && h('p.note.pager', nextGap() ? 'Searching…' : ['The timeline lacks older steps.', button('Read more', readOn)]),
      rows.length ? h('section.panel.flush', timeline(stepsOf(rows), agents)) : !isPartial && feed.last !== null && notFound());
  }
  // The totals are counted on the server, so they are whole however much of the timeline is here.
  const recount = poll(signal, 1000, async () => {
    [totals] = (await get('runs', { tenant, run: id }, signal)).items;
    show();
    return 'rest';
  }, { slow: true });
  const refresh = poll(signal, 1000, async () => {
    const isFirst = feed.last === null;
    if (nextGap()) await feed.open(nextGap());
    else if (!await feed.follow()) return false;
    else if (!isFirst) recount();
    feed.keepNewest(mostRows);
    show();
    return Boolean(nextGap());
  });
}
