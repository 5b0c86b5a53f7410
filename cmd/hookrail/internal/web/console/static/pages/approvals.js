import { get, watch } from '../lib/api.js';
import { card, statusBadge, when } from '../lib/approval.js';
import { fill, h, href } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { empty, field, filters, heading, loading, note, pager, panel, table } from '../lib/parts.js';

const decidedColumns = [
  ['Call', (a) => h('a.main', { href: href('approval', { id: a.id }) }, h('b', a.name)), 'lead'], ['Status', statusBadge], ['By', (a) => a.by],
  ['Agent', (a) => `${a.tenant}/${a.agent}`], ['For', (a) => a.user], ['Reason', (a) => a.reason], ['When', (a) => when(a.decided), 'number'],
];

function nothing({ status, find, tenant, offset }) {
  if (offset) return empty('Nothing is on this page', 'The list has become shorter.');
  if (find || tenant) return empty('Nothing matches', 'A search covers the id, the names and the start of the preview. The tenant must match exactly.');
  if (status) return empty('Nothing has been decided', 'Decided approvals are listed until they expire.');
  return empty('No call is waiting', 'A hook of type approval pauses a call until someone decides here. Add one, then send a call that it selects.',
    'hooks:\n  - name: ask-first\n    type: approval\n    tools: [refund]\n    with: {once: true}', 'hookrail send --tool refund --args \'{"amount": 250}\'');
}

export default function approvals(main, query, signal) {
  const status = query.status === 'decided' ? 'decided' : undefined;
  const [count, tabs, list] = [note(), h('div.actions'), h('div', loading())];
  const refresh = watch(signal, 2000, async () => {
    const asked = { ...query, status };
    const found = await get('approvals', asked, signal);
    const tab = (label, to) => h('a', { href: href('approvals', { ...asked, status: to, offset: 0 }), 'aria-current': to === status && 'true' }, label);
    fill(tabs, h('div.segments', tab('Waiting'), tab('Decided', 'decided')));
    fill(count, found.total > 0 && `${plural(found.total, 'call')}, ${status ? 'last decided' : 'oldest'} first`);
    const items = status ? h('div.panel.flush', table(decidedColumns, found.items, (a) => a.id)) : found.items.map(card);
    fill(list, found.items.length ? items : panel('', nothing(asked)), pager('approvals', asked, found));
  });
  const fields = [field('search', 'find', { value: query.find }), field('tenant', 'tenant', { value: query.tenant })];
  main.append(heading('Approvals', count, tabs), filters('approvals', fields, (values) => { query = values; refresh(); }, { status }), list);
}
