import { get, watch } from '../lib/api.js';
import { act } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { count, dollars, until } from '../lib/format.js';
import { button, empty, field, filters, heading, loading, meter, note, pager, table } from '../lib/parts.js';

const amount = (balance, name) => (balance.unit === 'usd' ? dollars : count)(balance[name]);
const unitOf = (balance) => (balance.unit === 'usd' ? 'dollars' : balance.unit);

function change(balance, path, verb, label) {
  const { tenant, hook, key, id } = balance;
  act({
    title: `${verb}: ${hook}`, verb, path, adjust: () => ({ tenant, hook, id }), done: `Changed the limit of ${hook}.`,
    about: h('p.muted', `${[tenant, key].filter(Boolean).join(' / ')} has used ${amount(balance, 'used')} of ${amount(balance, 'limit')}.`),
    fields: field(label, 'amount', { required: true }),
  });
}

const columns = [
  ['Budget', (b) => [h('b', b.hook), b.shadow && h('span.tag', 'shadow')], 'lead'],
  ['Tenant', (b) => b.tenant],
  ['Key', (b) => b.key || h('span.muted', 'whole tenant')],
  ['Use', (b) => h('div.use', meter(b.share, b.share >= 0.95 ? 'bad' : b.share >= 0.75 ? 'warn' : 'accent'), `${Math.floor(100 * b.share)}%`), 'bar'],
  ['Used', (b) => amount(b, 'used'), 'number'],
  ['Limit', (b) => [b.own_limit && h('span.tag', { title: 'An operator set this limit' }, 'own'), ' ', amount(b, 'limit')], 'number'],
  ['Unit', (b) => `${unitOf(b)}${b.window === 'none' ? '' : ` per ${b.window}`}`, 'muted'],
  ['Reserved', (b) => (Number(b.reserved) ? amount(b, 'reserved') : ''), 'number'],
  ['Reopens', (b) => (b.reopens ? `in ${until(b.reopens)}` : 'never'), 'number'],
  ['', (b) => h('div.actions',
    button('Top up', () => change(b, 'budgets/top-up', 'Top up', `Add this many ${unitOf(b)}${b.reopens ? ', until the window closes' : ''}`)),
    button('Set limit', () => change(b, 'budgets/set', 'Set limit', `Limit in ${unitOf(b)}, or “default” for the configuration’s`)))],
];

export default function budgets(main, query, signal) {
  const { tenant, find } = query;
  const list = h('div.panel.flush', loading());
  const refresh = watch(signal, 3000, async () => {
    const found = await get('budgets', query, signal);
    const none = query.tenant || query.find ? empty('Nothing matches', 'The tenant must match exactly.') : empty('No budget has been used',
      'A hook of type budget limits tokens, dollars or calls. Add one, then send a call that it selects.',
      'hooks:\n  - name: daily-tokens\n    type: budget\n    with: {limit: 1000000, window: day}', 'hookrail send --model small --prompt Hello --call-id c-1');
    fill(list, found.items.length ? table(columns, found.items, (b) => `${b.tenant}.${b.id}`) : none, pager('budgets', query, found));
  });
  const fields = [field('budget or key', 'find', { value: find }), field('tenant', 'tenant', { value: tenant })];
  main.append(heading('Budgets', note('Fullest first. Used includes what calls in flight have reserved.')),
    filters('budgets', fields, (values) => { query = values; refresh(); }), list);
}
