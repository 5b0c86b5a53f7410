import { poll } from '../lib/api.js';
import { fill, h, href } from '../lib/dom.js';
import { foldPauses, outcomeOf, title, toneOf, verdictBadge, why } from '../lib/entries.js';
import { Feed } from '../lib/feed.js';
import { clock, count, duration, plural } from '../lib/format.js';
import { button, empty, facts, heading, loading, meter, note, panel } from '../lib/parts.js';
import { askToStop } from './stops.js';

// The stream has no index by run, so it is searched: this far on either side of the entry that led here, and further on request.
const reach = 100_000;
const rowsAtOnce = 2000;

// Rows are oldest first. An after event's step begins when its call did.
const stepsOf = (rows) => foldPauses(rows).map((row) => (
  { ...row, start: Date.parse(row.time) - (row.record?.result?.duration_ms ?? 0), end: Date.parse(row.last) }));

function timeline(steps, agents) {
  const start = Math.min(...steps.map((step) => step.start));
  const length = Math.max(Math.max(...steps.map((step) => step.end)) - start, 1);
  const titles = { time: 'At', who: 'Agent', verdict: 'Verdict', point: 'Point', name: 'Call', why: 'Hooks', bar: `0 to ${duration(length * 1000)}` };
  const stepRow = (step) => {
    const { record, sequence } = step;
    const lane = agents.indexOf(record?.agent);
    return h('tr', { 'data-row': sequence, tabindex: -1, 'data-verdict': record?.verdict },
      h('td.time', h('a.main', { href: href('decision', { sequence }), title: step.time }, `+${((Date.parse(step.time) - start) / 1000).toFixed(3)} s`)),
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

function runView(rows) {
  const records = rows.map((row) => row.record).filter(Boolean);
  const distinct = (of) => [...new Set(records.map(of))].filter(Boolean);
  const agents = distinct((record) => record.agent);
  const tokens = records.reduce((sum, { result }) => sum + (result?.usage?.input_tokens ?? 0) + (result?.usage?.output_tokens ?? 0), 0);
  return [
    h('section.panel.summary', facts([
      ['Tenant', distinct((record) => record.tenant).join(', ')], ['User', distinct((record) => record.run.user).join(', ')], ['Agents', agents.join(' → ')],
      ['First seen', clock(rows[0].time)], ['Decisions', count(records.length)],
      ['Denied', count(records.filter((record) => record.verdict === 'deny').length)], ['Tokens', count(tokens)],
    ])),
    h('section.panel.flush', timeline(stepsOf(rows), agents)),
  ];
}

export default function run(main, { tenant, id, at }, signal) {
  if (!id) return location.replace(href('runs'));
  const body = h('div', loading());
  const feed = new Feed({ tenant, run: id }, 500, signal);
  let steps = 4;
  let mostRows = rowsAtOnce;
  main.append(heading(`Run ${id}`, h('div.actions.acts', button('Stop this run…', () => askToStop({ tenant: tenant ?? feed.rows[0]?.record?.tenant, run: id })))), body);

  const searchOn = () => {
    steps += 10;
    mostRows = feed.rows.length + rowsAtOnce;
    refresh();
  };
  const refresh = poll(signal, 1000, async () => {
    // What lies before the known entries is searched first, as it holds the run's start.
    const nextGap = () => steps > 0 && feed.rows.length < mostRows && feed.items.findLast((item) => item.before);
    if (feed.last === null) {
      await feed.start(at && Number(at) + reach);
    } else if (nextGap()) {
      await feed.open(nextGap());
      steps--;
    } else if (feed.rows.length < mostRows && !await feed.follow()) {
      return false;
    }
    const rows = feed.rows.reverse();
    const unsearched = feed.items.reduce((sum, gap) => sum + (gap.before ? gap.before - gap.after - 1 : 0), 0);
    const isSearching = Boolean(nextGap());
    fill(body,
      rows.length ? runView(rows) : !isSearching && panel('', empty('No decision of this run was found', 'Its id and tenant must match exactly.')),
      (unsearched > 0 || rows.length >= mostRows) && note(isSearching ? 'Searching… ' : 'This run may have more. ',
        unsearched > 0 && `${plural(unsearched, 'message')} of the stream not yet searched. `, !isSearching && button('Search further', searchOn)));
    return isSearching;
  });
}
