// How an entry of the audit stream reads, in lists and alone.
import { h } from './dom.js';
import { plural, span } from './format.js';
import { badge } from './parts.js';

const tones = { continue: 'ok', deny: 'bad', handled: 'info', paused: 'warn', error: 'bad', timeout: 'bad' };
const verbs = {
  approve: 'approved a call', decline: 'declined a call', set_limit: 'set a limit', top_up: 'topped up a budget', take_back: 'took a top-up back',
  stop: 'stopped calls', resume: 'resumed calls', clear_memory: 'cleared a key’s memory', change_config: 'loaded another configuration',
  budget_warning: 'warned of a budget',
};

export const outcomeBadge = (outcome) => badge(tones[outcome] ?? 'info', outcome);
export const outcomeOf = (record) => (record.interrupt ? 'paused' : record.verdict);
export const toneOf = (record) => tones[outcomeOf(record)] ?? 'info';

export function verdictBadge({ record, action }) {
  if (record) return outcomeBadge(outcomeOf(record));
  return action ? badge('person', 'operator') : badge('bad', 'unrecorded');
}

export function title({ record, action, unrecorded }) {
  if (record) return record.name || '(no name)';
  if (action) return `${action.by} ${verbs[action.action] ?? action.action}`;
  if (unrecorded.unclean_since) return 'Start after an unclean end';
  return plural(unrecorded.counts.reduce((sum, { count }) => sum + count, 0), 'call');
}

// foldPauses merges the rows that a caller leaves while it waits into the newest row of the same call,
// which then says when the oldest that was read `began`. Items are newest first.
export function foldPauses(items) {
  const newest = new Map();
  return items.filter((item) => {
    const { record } = item;
    if (!record?.event.id) return true;
    const keys = [JSON.stringify([record.tenant, record.agent, record.point, record.event]), record.interrupt?.id].filter(Boolean);
    const kept = record.interrupt && keys.map((key) => newest.get(key)).find(Boolean);
    for (const key of keys) newest.set(key, kept || item);
    if (kept) kept.began = new Date(Math.min(new Date(kept.began ?? kept.time), new Date(item.began ?? item.time)));
    return !kept;
  });
}

// why says in a line what the hooks did.
export function why({ record, action, unrecorded, time, began }) {
  if (action) return [action.hook, action.edited && 'edited', action.key, action.amount, action.run, action.reason].filter(Boolean).join(' · ');
  if (unrecorded) return unrecorded.counts.map((c) => `${c.tenant || 'unknown tenant'}: ${c.count} ${c.cause}`).join(' · ');
  const by = (name, text) => h('span.by', name && h('b', name), ' ', text);
  const settled = record.verdict !== 'continue';
  return [
    began && by('', `waited ${span(new Date(time) - began)} or more`),
    settled && by(record.hook ?? record.code, record.reason ?? record.interrupt?.message ?? 'answered in its place'),
    record.edited_by && by('', `edited by ${record.edited_by}`),
    !record.enforced && by('', 'observed only'),
    record.result?.ok === false && by('failed', record.result.error),
    record.hooks.map((hook) => {
      if (hook.shadow) return (hook.outcome !== 'continue' || hook.changed) && by(hook.name, `in shadow: ${hook.outcome === 'continue' ? 'change' : hook.outcome}`);
      if (hook.ignored) return by(hook.name, `${hook.outcome}, ignored`);
      return !settled && hook.changed && by(hook.name, `${record.enforced ? 'changed' : 'would have changed'} ${hook.changed.join(', ')}`);
    }),
  ];
}
