import { get, watch } from '../lib/api.js';
import { act, showDialog } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { day, decimal, dollars, minute, plural, until } from '../lib/format.js';
import { button, empty, field, filters, heading, loading, meter, note, pager, table } from '../lib/parts.js';

const money = ({ unit }, amount) => (unit === 'usd' ? dollars : decimal)(amount);
const unitOf = ({ unit }) => ({ usd: 'dollars', amount: 'units' }[unit] ?? unit);
const measure = (budget) => `${unitOf(budget)}${budget.window === 'none' ? '' : ` per ${budget.window}`}`;
const whose = ({ tenant, key }) => [tenant, key].filter(Boolean).join(' / ');

// One dialog is one change, however often it is sent.
function change(options, target) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join('-');
  act({ ...options, adjust: (values) => ({ ...target(values), idempotency_key: key }) });
}

const rowOf = ({ tenant, hook, id }) => ({ tenant, hook, id });

function changeLimit(b, path, verb, label) {
  change({
    title: `${verb}: ${b.hook}`, verb, path, done: `Changed the limit of ${b.hook}.`, fields: field(label, 'amount', { required: true }),
    about: h('p.muted', `${whose(b)} has used ${money(b, b.used)} of ${money(b, b.limit)}.`),
  }, () => rowOf(b));
}

function showTopUps(b) {
  const takeBack = (topUp) => {
    dialog.close();
    change({
      title: `Take back a top-up: ${b.hook}`, verb: 'Take back', style: 'danger', path: 'budgets/take-back', done: 'Took the top-up back.',
      about: h('p', `The limit of ${whose(b)} goes down by ${money(b, topUp.amount)}.`),
    }, () => ({ ...rowOf(b), top_up: topUp.id }));
  };
  const dialog = showDialog(`Top-ups: ${b.hook}`, h('p.muted', whose(b)),
    table([
      ['When', (t) => `${day(t.time)} ${minute(t.time)}`], ['By', (t) => t.by], ['Amount', (t) => money(b, t.amount), 'number'],
      ['', (t) => !b.retired && h('div.actions.acts', button('Take back', () => takeBack(t)))],
    ], b.top_ups),
    h('div.actions', button('Close', () => dialog.close())));
}

function fund(budgets, { tenant, hook, key }) {
  const options = budgets.map((budget) => [budget.hook, `${budget.hook} (${measure(budget)})`]);
  change({
    title: 'Fund a key', verb: 'Top up', path: 'budgets/top-up', done: 'Funded the key.',
    about: h('p.muted', 'The key need not have made a call. The amount is added to its limit until the window closes.'),
    fields: [
      field('Budget', 'hook', { options, value: hook }), field('Tenant', 'tenant', { value: tenant, required: true }),
      field('Key (empty for a budget of the whole tenant)', 'key', { value: key }), field('Amount, in the budget’s unit', 'amount', { required: true }),
    ],
  }, (values) => {
    const { unit, window } = budgets.find((budget) => budget.hook === values.hook);
    return { unit, window };
  });
}

const columns = [
  ['Budget', (b) => [h('b', b.hook), b.shadow && h('span.tag', 'shadow'), b.retired && h('span.tag', 'no longer in force')], 'lead'],
  ['Tenant', (b) => b.tenant],
  ['Key', (b) => b.key || h('span.muted', 'whole tenant')],
  ['Use', (b) => h('div.use', meter(b.share, b.retired ? 'calm' : b.share >= 0.95 ? 'bad' : b.share >= 0.75 ? 'warn' : 'accent'), `${Math.floor(100 * b.share)}%`), 'bar'],
  ['Used', (b) => money(b, b.used), 'number'],
  ['Limit', (b) => [b.own_limit && h('span.tag', { title: 'An operator set this limit' }, 'own'), ' ', money(b, b.limit)], 'number'],
  ['Unit', measure, 'muted'],
  ['Reserved', (b) => (Number(b.reserved) ? money(b, b.reserved) : ''), 'number'],
  ['Reopens', (b) => (b.reopens ? `in ${until(b.reopens)}` : 'never'), 'number'],
  ['', (b) => h('div.actions',
    !b.retired && [
      button('Top up', () => changeLimit(b, 'budgets/top-up', 'Top up', `Add this many ${unitOf(b)}${b.reopens ? ', until the window closes' : ''}`), 'plain.acts'),
      button('Set limit', () => changeLimit(b, 'budgets/set', 'Set limit', `Limit in ${unitOf(b)}, or “default” for the configuration’s`), 'plain.acts'),
    ],
    b.top_ups.length > 0 && button(plural(b.top_ups.length, 'top-up'), () => showTopUps(b), 'quiet.top-ups'))],
];

export default function budgets(main, query, signal) {
  const [list, actions] = [h('div.panel.flush', loading()), h('div.actions.acts')];
  let inForce = [];
  const refresh = watch(signal, 3000, async () => {
    const found = await get('budgets', query, signal);
    const none = Object.values(query).some(Boolean) ? empty('Nothing matches', 'The tenant, the budget and the key must match exactly.') : empty('No budget has been used',
      'A hook of type budget limits tokens, dollars or calls. Add one, then send a call that it selects.',
      'hooks:\n  - name: daily-tokens\n    type: budget\n    with: {limit: 1000000, window: day}', 'hookrail send --model small --prompt Hello --call-id c-1');
    const isLong = found.more || found.offset > 0;
    inForce = found.in_force;
    fill(actions, inForce.length > 0 && button('Fund a key…', () => fund(inForce, query), 'plain.fund'));
    fill(list, isLong && note('This list has several pages. The order and the search are within a page, and it does not update by itself.'),
      found.items.length ? table(columns, found.items, (b) => `${b.tenant}.${b.id}`) : none, pager('budgets', query, found));
    return isLong ? 'rest' : undefined;
  });
  const fields = [['search', 'find'], ['tenant', 'tenant'], ['budget', 'hook'], ['exact key', 'key']].map(([label, name]) => field(label, name, { value: query[name] }));
  main.append(heading('Budgets', note('Fullest first. Used includes what calls in flight have reserved.'), actions),
    filters('budgets', fields, (values) => { query = values; refresh(); }), list);
}
