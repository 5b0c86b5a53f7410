import { poll } from '../lib/api.js';
import { toast } from '../lib/dialog.js';
import { fill, h, href } from '../lib/dom.js';
import { title, verdictBadge, why } from '../lib/entries.js';
import { Feed } from '../lib/feed.js';
import { clock, count, duration, plural } from '../lib/format.js';
import { button, empty, field, filters, heading, loading, noEvents, note, runLink } from '../lib/parts.js';

const pageRows = 100;
const liveRows = 200;
const mostRows = 1000;
// A filter with few matches, or a stream full of waiting callers, is read this many requests back before it asks to go on.
const searchSteps = 20;

const choices = {
  verdict: ['', 'continue', 'handled', 'deny'],
  point: ['', 'before_model', 'after_model', 'before_tool', 'after_tool', 'before_handoff'],
  code: ['', 'policy', 'token_limit', 'budget', 'approval_declined', 'stopped', 'hook_error', 'hook_timeout', 'invalid_event', 'too_large', 'expired', 'audit_unavailable'],
};
const names = ['verdict', 'code', 'point', 'tenant', 'agent', 'tool', 'model', 'hook', 'user', 'run', 'call', 'since', 'until'];
const types = { since: 'datetime-local', until: 'datetime-local' };

function entryRow(row) {
  const { record, sequence } = row;
  const about = record ?? row.action ?? {};
  return h('tr', { 'data-row': sequence, tabindex: -1, 'data-verdict': record?.verdict },
    h('td.time', h('a.main', { href: href('decision', { sequence }), title: row.time }, clock(row.time))),
    h('td.verdict', verdictBadge(row)),
    h('td.who', h('span.muted', about.tenant, about.agent && '/'), about.agent),
    h('td.user', record?.run?.user ?? about.user),
    h('td.point', record?.point),
    h('td.name', title(row)),
    h('td.why', why(row)),
    h('td.run', runLink(about.tenant, record?.run?.id)),
    h('td.number.took', record && duration(record.duration_us)));
}

function entryTable(rows) {
  const columns = { time: 'Time', verdict: 'Verdict', who: 'Agent', user: 'User', point: 'Point', name: 'Call', why: 'Hooks', run: 'Run', 'number.took': 'Took' };
  return h('table.entries', h('thead', h('tr', Object.entries(columns).map(([style, text]) => h(`th.${style}`, { scope: 'col' }, text)))), h('tbody', rows));
}

export default function decisions(main, query, signal) {
  const list = h('div.panel.flush');
  const state = h('span.live');
  const toggle = h('button.plain', { 'aria-keyshortcuts': 'p', onclick: () => setPaused(!paused) });
  let feed, leaveFeed, refresh;
  let paused = false;
  let pointerMoved = -Infinity;

  // Rows stay put while someone reads or points at them.
  const isHeld = () => list.querySelector('tbody') !== null && (scrollY > 120 || list.contains(document.activeElement) || performance.now() - pointerMoved < 1500);
  list.onpointermove = (event) => { if (event.movementX || event.movementY) pointerMoved = performance.now(); };

  function showState() {
    state.dataset.on = !paused && !isHeld();
    fill(state, paused ? 'Paused' : isHeld() ? 'Held while you read' : 'Live');
    fill(toggle, paused ? 'Resume' : 'Pause');
  }

  function setPaused(to) {
    paused = to;
    if (!paused) {
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
      refresh();
    }
    showState();
  }

  function gapRow(gap) {
    const size = count(gap.before - gap.after - 1);
    const open = async ({ target }) => {
      const reading = feed;
      setPaused(true);
      target.disabled = true;
      const [first] = await reading.open(gap).catch((error) => { toast(error.message); return []; });
      target.disabled = false;
      if (reading !== feed) return;
      if (gap.after) feed.keepNewest(mostRows);
      else feed.keepOldest(mostRows);
      show();
      list.querySelector(`[data-row="${first?.sequence ?? `gap-${first?.before}`}"]`)?.focus({ preventScroll: true });
    };
    return h('tr.gap', { 'data-row': `gap-${gap.before}`, tabindex: -1 }, h('td', { colspan: 9 },
      gap.after ? `${size} entries passed over here` : `${size} older entries`, button(gap.after ? 'Read them' : 'Read older', open)));
  }

  function show() {
    const { items, unreadable, filter } = feed;
    const isFiltered = Object.values(filter).some(Boolean);
    const none = isFiltered ? empty('Nothing matches', 'Tool and model take * as a wildcard. The other filters must match exactly.') : noEvents('No decisions yet');
    fill(list,
      items.length ? entryTable(items.map((item) => (item.sequence ? entryRow(item) : gapRow(item)))) : none,
      unreadable > 0 && note(`${plural(unreadable, 'stored message')} could not be read.`));
  }

  function watchFeed(values) {
    leaveFeed?.abort();
    leaveFeed = new AbortController();
    const own = AbortSignal.any([signal, leaveFeed.signal]);
    const reading = new Feed(Object.fromEntries(names.map((name) => [name, values[name]])), pageRows, own);
    let steps = 0;
    let unshown = false;
    feed = reading;
    fill(list, loading());
    refresh = poll(own, 1000, async () => {
      showState();
      const isFirst = reading.last === null;
      const oldest = reading.items.at(-1);
      if (oldest?.before && reading.rows.length < pageRows / 2 && steps++ < searchSteps) {
        await reading.open(oldest);
        show();
        return true;
      }
      if (!isFirst && (paused || isHeld())) return false;
      unshown = await reading.follow() || unshown;
      if (unshown && (isFirst || !(paused || isHeld()))) {
        unshown = false;
        reading.keepNewest(liveRows);
        show();
      }
      return isFirst;
    });
  }

  const form = filters('decisions', names.map((name) => field(name, name, { value: query[name], options: choices[name], type: types[name] })), watchFeed);
  const reveal = button('Filters', () => { reveal.ariaExpanded = form.classList.toggle('folded') ? 'false' : 'true'; }, 'plain.narrow-only');
  reveal.ariaExpanded = !form.classList.toggle('folded', !names.some((name) => query[name]));
  main.append(heading('Decisions', state, h('div.actions', reveal, toggle)), form, list);
  watchFeed(query);
}
