import { get, watch } from '../lib/api.js';
import { act } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { day, indent, minute, second } from '../lib/format.js';
import { badge, empty, facts, field, filters, heading, loading, pager, panel, runLink, table } from '../lib/parts.js';

const when = (time) => `${day(time)} ${minute(time)}`;

const preview = (approval) => [
  h('pre', { tabindex: 0, 'aria-label': 'Preview, scrubbed' }, indent(approval.preview) || '(no content)'),
  approval.truncated && h('p.problem', 'The call is longer than this preview, and an approval covers all of it.'),
];

// The dialog shows the call again, so that a list that moved cannot make anyone approve another.
function ask(approval, verb) {
  const approves = verb === 'Approve';
  act({
    title: `${verb} ${approval.name}?`,
    about: [h('p.muted', `${approval.tenant}/${approval.agent}`, approval.user && ` for ${approval.user}`), preview(approval)],
    verb, style: approves ? 'primary' : 'danger', reasonHint: approves ? undefined : 'the agent is told',
    path: `approvals/${encodeURIComponent(approval.id)}/${verb.toLowerCase()}`, done: `${verb}d ${approval.name}.`,
  });
}

function card(approval) {
  return h('article.panel.approval', { 'data-row': approval.id, tabindex: -1 },
    h('div',
      h('h2', approval.name),
      h('p', approval.message),
      facts([
        ['Agent', `${approval.tenant}/${approval.agent}`], ['User', approval.user], ['Run', runLink(approval.tenant, approval.run)], ['Hook', approval.hook],
        ['Asked', `${day(approval.requested)} ${second(approval.requested)}`], ['Expires', when(approval.expires)],
      ])),
    h('div', preview(approval), h('div.actions',
      h('button.plain.decline', { 'aria-keyshortcuts': 'd', onclick: () => ask(approval, 'Decline') }, 'Decline'),
      h('button.primary.approve', { 'aria-keyshortcuts': 'a', onclick: () => ask(approval, 'Approve') }, 'Approve'))));
}

const decidedColumns = [
  ['Call', (a) => h('b', a.name), 'lead'], ['Status', (a) => badge(a.status === 'approved' ? 'ok' : 'bad', a.status)], ['By', (a) => a.by],
  ['Agent', (a) => `${a.tenant}/${a.agent}`], ['Run', (a) => runLink(a.tenant, a.run)], ['Reason', (a) => a.reason], ['When', (a) => when(a.decided), 'number'],
];

export default function approvals(main, query, signal) {
  const [waiting, settled] = [h('div', loading()), h('div')];
  const refresh = watch(signal, 2000, async () => {
    const pending = await get('approvals', query, signal);
    const decided = await get('approvals', { tenant: query.tenant, status: 'decided' }, signal);
    fill(waiting, pending.items.map(card), pager('approvals', query, pending), !pending.total && panel('', empty('No call is waiting',
      'A hook of type approval pauses a call until someone decides here. Add one, then send a call that it selects.',
      'hooks:\n  - name: ask-first\n    type: approval\n    tools: [refund]', 'hookrail send --tool refund --args \'{"amount": 250}\'')));
    fill(settled, decided.total > 0 && panel('Decided, until they expire', table(decidedColumns, decided.items)));
  });
  const form = filters('approvals', field('tenant', 'tenant', { value: query.tenant }), (values) => { query = values; refresh(); });
  main.append(heading('Approvals'), form, waiting, settled);
}
