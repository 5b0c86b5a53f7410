// Pieces that several pages share.
import { h, href, link } from './dom.js';
import { count } from './format.js';

export const heading = (title, ...beside) => h('div.heading', h('h1', title), beside);
export const panel = (title, ...children) => h('section.panel', title && h('h2', title), children);
export const tile = (name, value, detail) => h('div.panel.tile', h('span.muted', name), h('strong', value), h('span.muted', detail));
export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const note = (...children) => h('p.note', children);
export const loading = () => h('p.note.loading', 'Loading…');
export const button = (label, onclick, style = 'plain') => h(`button.${style}`, { type: 'button', onclick }, label);

// pager links to the pages before and after a list's, and says what the list leaves out.
export function pager(page, query, { offset, limit, more, total, unreadable }) {
  const to = (label, at) => link(page, { ...query, offset: at }, label);
  const last = Math.min(offset + limit, total ?? Infinity);
  return [
    (more || offset > 0) && h('p.note.pager', offset > 0 && to('← Previous', Math.max(0, offset - limit)),
      total === undefined ? `Page ${count(Math.floor(offset / limit) + 1)}` : last > offset && `${count(offset + 1)}–${count(last)} of ${count(total)}`,
      more && to('Next →', offset + limit)),
    unreadable > 0 && note(`${count(unreadable)} of the stored rows cannot be read, and are left out.`),
  ];
}

export function empty(title, text, ...samples) {
  return h('div.empty', h('h2', title), h('p', text), samples.map((sample) => h('pre', { tabindex: 0 }, sample)));
}

export const noEvents = (title) => empty(title, 'Send a first event, and it will show up here. If agents need tokens, add one as an Authorization header.',
  `curl '${location.origin}/v1/events?tenant=acme&agent=bot' \\
  -H 'Content-Type: application/cloudevents+json' \\
  -d '{"specversion": "1.0", "id": "e-1", "source": "/bot",
       "type": "io.hookrail.before_tool.v1",
       "data": {"run": {"id": "r-1"}, "tool": {"name": "search"}}}'`);

// A column is [title, cell of an item, class]. On a phone, the title stands beside each cell.
export function table(columns, items, keyOf) {
  return h('table.list',
    h('thead', h('tr', columns.map(([title, , style]) => h('th', { scope: 'col', class: style }, title)))),
    h('tbody', items.map((item) => h('tr', keyOf ? { 'data-row': keyOf(item), tabindex: -1 } : {},
      columns.map(([title, cell, style]) => h('td', { 'data-label': title, class: style }, cell(item)))))));
}

// facts leaves out the pairs that have no value.
export const facts = (pairs) => h('dl.facts', pairs.filter(([, value]) => value).map(([name, value]) => h('div', h('dt', name), h('dd', value))));

// An address holds a time in UTC, so that it means the same to everyone, and a field shows it in the browser's zone.
const isTime = (input) => input?.type === 'datetime-local';
function localTime(text) {
  const date = new Date(text);
  return new Date(date - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? '';
}

/**
 * An option is a value, or [value, text].
 * @param {string} label @param {string | undefined} name
 * @param {{ options?: (string | string[])[], value?: string, [attribute: string]: unknown }} [settings]
 */
export function field(label, name, { options, value = '', ...attributes } = {}) {
  const input = options
    ? h('select', { name }, options.map((option) => [option].flat()).map(([option, text]) => h('option', { value: option, selected: option === value }, text ?? (option || 'any'))))
    : h('input', { name, value: isTime(attributes) ? localTime(value) : value, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });
  return h('label', h('span', label), input);
}

export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => (
  [name, value && isTime(form.elements[name]) ? new Date(value).toJSON() : value.trim()])));

// filters applies its fields as they change, and keeps them in the address so that a view can be shared.
export function filters(page, fields, apply, kept = {}) {
  const changed = (event) => {
    event.preventDefault();
    const values = { ...kept, ...valuesOf(form) };
    if (location.hash === href(page, values)) return;
    history.replaceState(null, '', href(page, values));
    apply(values);
  };
  const clear = () => {
    for (const input of form.querySelectorAll('input, select')) input.value = '';
    form.requestSubmit();
  };
  const form = h('form.filters', { role: 'search', onsubmit: changed, onchange: changed }, fields, h('button', { hidden: true }), button('Clear', clear));
  return form;
}

// A period is counted anew each time, so a long one is asked for less often.
const refreshes = { '5m': 3000, '1h': 5000, '24h': 30_000, '7d': 60_000, '30d': 120_000 };
export const ranges = Object.keys(refreshes);
export const refreshOf = (range) => refreshes[range];

export function rangePicker(page, current) {
  return h('div.segments', { role: 'group', 'aria-label': 'Period' },
    ranges.map((range) => h('a', { href: href(page, { range }), 'aria-current': range === current && 'true' }, range)));
}

export const runLink = (tenant, id) => id && link('run', { tenant, id }, id);

export function meter(share, tone, offset = 0) {
  const width = (part) => `${(100 * Math.min(Math.max(part, 0), 1)).toFixed(1)}%`;
  return h('div.meter', { 'aria-hidden': 'true' }, h(`div.${tone}`, { style: { width: width(share), marginLeft: width(Math.min(offset, 0.99)) } }));
}
