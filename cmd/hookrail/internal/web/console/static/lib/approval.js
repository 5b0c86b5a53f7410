// @ts-check
// How an approval reads, and the dialog that decides it.
import { act } from './dialog.js';
import { h, link } from './dom.js';
import { day, indent, membersOf, minute, second } from './format.js';
import { badge, facts, field, note, runLink } from './parts.js';

/**
 * @typedef {{ path: string, value: string, truncated?: boolean }} Shown
 * @typedef {Record<'id' | 'status' | 'tenant' | 'agent' | 'hook' | 'name' | 'preview' | 'requested' | 'expires', string>
 *   & Partial<Record<'run' | 'user' | 'message' | 'by' | 'reason' | 'decided' | 'edited_preview' | 'forbidden' | 'shown_error', string>>
 *   & { truncated?: boolean, editable?: boolean, approvers?: string[], shown?: Shown[] }} Approval
 */

/** @param {string} time */
export const when = (time) => `${day(time)} ${minute(time)}`;
/** @param {Approval} approval */
export const statusBadge = ({ status, edited_preview: edited }) =>
  badge({ approved: 'ok', declined: 'bad' }[status] ?? 'warn', edited ? 'approved, edited' : status);

/** @param {string} label @param {string} text */
const json = (label, text) => h('pre', { tabindex: 0, 'aria-label': label }, indent(text) || '(no content)');

/** @param {Shown} shown */
function shownValue({ value, truncated }) {
  if (!value) return h('span.muted', 'not in this call');
  if (truncated) return [value, h('span.problem', '… (cut short)')];
  return h('b', value[0] === '"' ? JSON.parse(value) || '""' : value);
}

/** @param {Approval} approval */
const content = (approval) => [
  approval.shown && h('div.callout.shown', facts(approval.shown.map((shown) => [shown.path.replace(/^tool\.args\./, ''), shownValue(shown)]))),
  approval.shown_error && h('p.problem', `The values meant for you cannot be shown: ${approval.shown_error}.`),
  json('Preview, scrubbed', approval.preview),
  approval.truncated && h('p.problem', 'The call is longer than this preview, and an approval covers all of it.'),
  approval.edited_preview && [h('b', `As ${approval.by} edited it`), json('Edited arguments, scrubbed', approval.edited_preview)],
];

/**
 * Has a field for each argument. It keeps them as text, so that no number loses digits.
 * @param {Approval} approval
 */
function editor(approval) {
  const members = membersOf(approval.preview).map(([name, value]) => {
    const isLine = value[0] === '"' && !/[\p{Cc}\p{Cf}]/u.test(JSON.parse(value));
    const isNumber = /^[-\d]/.test(value);
    const label = field(JSON.parse(name), undefined, { value: isLine ? JSON.parse(value) : value, inputmode: isNumber && 'decimal', 'data-argument': JSON.parse(name) });
    const input = label.querySelector('input');
    const read = () => {
      if (input.value === input.defaultValue) return value;
      if (isLine) return JSON.stringify(input.value);
      try {
        if (typeof JSON.parse(input.value) === 'number' || !isNumber) return input.value;
      } catch { /* It is reported below. */ }
      throw new Error(`${name} must be ${isNumber ? 'a number, such as 12.50' : 'JSON'}.`);
    };
    return { name, value, label, read };
  });
  return {
    node: h('details.editor', h('summary', 'Edit the arguments'), members.map(({ label }) => label),
      note('What you leave as it is keeps its real value. Every hook checks the edited call again.')),
    args: () => (members.every(({ value, read }) => read() === value) ? 'null' : `{${members.map(({ name, read }) => `${name}:${read()}`).join(',')}}`),
  };
}

/**
 * The dialog shows the call again, so that a list that moved cannot make anyone approve another.
 * @param {Approval} approval @param {'Approve' | 'Decline'} verb
 */
function ask(approval, verb) {
  const approves = verb === 'Approve';
  const edit = approves && approval.editable ? editor(approval) : undefined;
  act({
    title: `${verb} ${approval.name}?`,
    about: [h('p.muted', `${approval.tenant}/${approval.agent}`, approval.user && ` for ${approval.user}`), content(approval)],
    fields: edit?.node, verb, style: approves ? 'primary' : 'danger', reasonHint: approves ? undefined : 'the agent is told, scrubbed',
    path: `approvals/${encodeURIComponent(approval.id)}/${verb.toLowerCase()}`, done: `${verb}d ${approval.name}.`,
    encode: edit ? ({ reason }) => `{"reason":${JSON.stringify(reason)},"args":${edit.args()}}` : undefined,
  });
}

/** @param {Approval} approval */
function buttons(approval) {
  if (approval.status !== 'pending') return null;
  if (approval.forbidden) return note(`${approval.forbidden[0].toUpperCase()}${approval.forbidden.slice(1)}.`);
  return h('div.actions',
    h('button.plain.decline', { 'aria-keyshortcuts': 'd', onclick: () => ask(approval, 'Decline') }, 'Decline'),
    h('button.primary.approve', { 'aria-keyshortcuts': 'a', onclick: () => ask(approval, 'Approve') }, 'Approve'));
}

/** @param {Approval} approval */
export function card(approval) {
  return h('article.panel.approval', { 'data-row': approval.id, tabindex: -1 },
    h('div',
      h('h2', link('approval', { id: approval.id }, approval.name)),
      h('p', approval.message),
      facts([
        ['Status', approval.status !== 'pending' && statusBadge(approval)], ['By', approval.by], ['Reason', approval.reason],
        ['Decided', approval.decided && when(approval.decided)],
        ['Agent', `${approval.tenant}/${approval.agent}`], ['User', approval.user], ['Run', runLink(approval.tenant, approval.run)], ['Hook', approval.hook],
        ['Approvers', approval.approvers?.join(', ')],
        ['Asked', `${day(approval.requested)} ${second(approval.requested)}`], ['Expires', when(approval.expires)],
      ])),
    h('div', content(approval), buttons(approval)));
}
