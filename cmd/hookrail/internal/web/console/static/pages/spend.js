// @ts-check
import { get, poll } from '../lib/api.js';
import { fill, h, href, link } from '../lib/dom.js';
import { clock, count, dollars, plural } from '../lib/format.js';
import { empty, field, filters, heading, loading, meter, note, pager, ranges, refreshOf, runLink, table, tile } from '../lib/parts.js';

/**
 * @typedef {Record<string, string>} Query
 * @typedef {'calls' | 'denied' | 'input_tokens' | 'output_tokens' | 'unpriced_calls' | 'cost_usd'} Figure
 * @typedef {Record<Figure, number> & { last_seen?: string }} Totals
 * @typedef {Totals & { keys: string[] }} Row
 * @typedef {[title: string, cell: (row: Row) => unknown, style?: string]} Column
 */

const groupings = ['tenant', 'agent', 'user', 'run', 'model', 'tool', 'day'];
const filterNames = ['tenant', 'agent', 'user', 'run', 'model', 'tool'];

/** @param {string[]} by @param {Query} query @param {Totals} sum @returns {Column[]} */
function columnsOf(by, query, sum) {
  /** @type {(name: string, place: number) => Column[1]} */
  const keyCell = (name, place) => ({ keys }) => {
    const value = keys[place];
    if (!value) return h('span.muted', '(none)');
    if (name === 'run') return runLink(keys[by.indexOf('tenant')] ?? query.tenant, value);
    return filterNames.includes(name) ? link('spend', { ...query, offset: '', [name]: value }, value) : value;
  };
  /** @type {(title: string, name: Figure, style?: string) => Column} */
  const figure = (title, name, style = '') => [title, (row) => row[name] > 0 && count(row[name]), `number ${style}`];
  /** @type {Column[]} */
  const keyColumns = by.map((name, place) => [name[0].toUpperCase() + name.slice(1), keyCell(name, place), place ? undefined : 'lead']);
  return [
    ...keyColumns,
    figure('Calls', 'calls'), figure('Denied', 'denied', 'bad-text'), figure('Input tokens', 'input_tokens'), figure('Output tokens', 'output_tokens'),
    figure('Unpriced calls', 'unpriced_calls'), ['Cost', (row) => row.cost_usd > 0 && dollars(row.cost_usd), 'number'],
    ['Share', (row) => row.cost_usd > 0 && meter(row.cost_usd / sum.cost_usd, 'accent'), 'bar'], ['Last seen', (row) => clock(row.last_seen), 'number'],
  ];
}

/** @param {Totals} sum */
export const costTile = (sum) => tile('Cost', dollars(sum.cost_usd),
  sum.unpriced_calls ? `and ${plural(sum.unpriced_calls, 'call')} with no price` : 'at the configured prices');

/**
 * Fills the page's parts for one query, until the signal ends.
 * @param {Query} query @param {Record<string, HTMLElement>} parts @param {AbortSignal} signal
 */
function watchSpend(query, { toggles, tiles, list }, signal) {
  const by = query.by.split(/[, ]+/).filter(Boolean);
  /** @param {string} name */
  const toggled = (name) => (by.includes(name) ? by.filter((other) => other !== name) : [...by, name]).join(',') || name;
  fill(toggles, groupings.map((name) => h('a', { href: href('spend', { ...query, offset: '', by: toggled(name) }), 'aria-current': by.includes(name) && 'true' }, name)));
  fill(tiles);
  fill(list, loading());
  poll(signal, refreshOf(query.range), async () => {
    const found = await get('report', query, signal);
    const { sum } = found;
    fill(tiles, costTile(sum), tile('Calls', count(sum.calls), `${count(sum.denied)} denied`),
      tile('Input tokens', count(sum.input_tokens), 'as agents reported them'), tile('Output tokens', count(sum.output_tokens), 'as agents reported them'));
    fill(list,
      found.total ? table(columnsOf(by, query, sum), found.items, (/** @type {Row} */ row) => JSON.stringify(row.keys)) : empty('No calls match', 'Try a longer period, or fewer filters.'),
      by.includes('day') && note('Days are in UTC.'), pager('spend', query, found));
  }, { slow: true });
}

/** @param {HTMLElement} main @param {Query} asked @param {AbortSignal} signal */
export default function spend(main, asked, signal) {
  const parts = { toggles: h('div.segments', { role: 'group', 'aria-label': 'Group by' }), tiles: h('div.tiles'), list: h('div.panel.flush') };
  /** @type {AbortController | undefined} */
  let leave;
  /** @param {Query} values */
  const apply = (values) => {
    /** @type {Query} */
    const query = { ...values, by: values.by || 'user,model', range: ranges.includes(values.range) ? values.range : '30d' };
    form.elements.by.value = query.by;
    form.elements.range.value = query.range;
    form.elements.range.disabled = Boolean(query.since);
    leave?.abort();
    leave = new AbortController();
    watchSpend(query, parts, AbortSignal.any([signal, leave.signal]));
  };
  const form = filters('spend', [
    field('group by', 'by', { title: `Any of ${groupings.join(', ')} and fields.NAME, with commas between them` }),
    field('last', 'range', { options: ranges }),
    ['since', 'until'].map((name) => field(name, name, { value: asked[name], type: 'datetime-local' })),
    filterNames.map((name) => field(name, name, { value: asked[name] })),
  ], apply);
  main.append(heading('Spend', h('div.actions', parts.toggles)), form, parts.tiles, parts.list);
  apply(asked);
}
