import { get, poll } from '../lib/api.js';
import { fill, h, link } from '../lib/dom.js';
import { outcomeBadge, title, verdictBadge, why } from '../lib/entries.js';
import { count, day, duration, indent, second } from '../lib/format.js';
import { button, empty, facts, heading, loading, meter, note, panel, runLink, table } from '../lib/parts.js';
import { askToStop } from './stops.js';

const code = (json) => h('pre', { tabindex: 0 }, indent(json));

function hookTable(record) {
  if (!record.hooks.length) return note('No hook ran on this call.');
  let elapsed = 0;
  const runs = record.hooks.map((hook) => ({ ...hook, began: (elapsed += hook.duration_us) - hook.duration_us }));
  const all = Math.max(elapsed, 1);
  return table([
    ['Hook', (hook) => h('b', hook.name), 'lead'],
    ['Outcome', (hook) => [outcomeBadge(hook.outcome), hook.shadow && h('span.tag', 'shadow'), hook.ignored && h('span.tag', 'ignored')], 'nowrap'],
    ['Detail', (hook) => [hook.code, hook.reason, hook.changed && `changed ${hook.changed.join(', ')}`,
      ...(hook.memory ?? []).map(({ name, count }) => `memory of ${name}: ${count}`)].filter(Boolean).join(' · ')],
    ['Took', (hook) => duration(hook.duration_us), 'number'],
    ['', (hook) => meter(hook.duration_us / all, 'accent', hook.began / all), 'bar'],
  ], runs);
}

function callFacts({ record, traceparent }) {
  const { tenant, agent, result } = record;
  const { id, user, ...run } = record.run ?? {};
  const usage = result?.usage;
  return facts([
    ['Tenant', tenant && link('decisions', { tenant }, tenant)], ['Agent', agent && link('decisions', { tenant, agent }, agent)], ['Point', record.point],
    ['Run', runLink(tenant, id)], ['User', user && link('decisions', { tenant, user }, user)],
    ...Object.entries(run).map(([name, value]) => [`Run ${name}`, value]),
    ['Rerouted from', record.rerouted_from], ['Code', record.code],
    ['Enforced', !record.enforced && 'No: nobody waited for the decision'],
    ['Replayed', record.replayed && 'Its approval had already let an earlier request through'],
    ['Approval', record.interrupt?.id && link('approval', { id: record.interrupt.id }, record.interrupt.id)], ['Pause URL', record.interrupt?.url],
    ['Edited by', record.edited_by],
    ['Result', result && (result.ok ? 'ok' : `failed: ${result.error ?? ''}`)], ['Handled by', result?.handled_by],
    ['Call took', result?.duration_ms && duration(result.duration_ms * 1000)],
    ['Tokens', usage && `${count(usage.input_tokens ?? 0)} in, ${count(usage.output_tokens ?? 0)} out`],
    ['Decided in', duration(record.duration_us)], ['Configuration', record.config], ['Worker', record.worker],
    ['Event', `${record.event.source} ${record.event.id}`.trim()], ['Call', record.call_id], ['Trace', traceparent], ['Supersedes', record.supersedes],
  ]);
}

function entryView(entry) {
  const { record, action } = entry;
  const run = record?.run?.id;
  const stored = h('details.panel', h('summary', 'The record as stored'), code(entry.raw));
  const top = heading(title(entry), verdictBadge(entry), h('span.muted', { title: entry.time }, `${day(entry.time)} ${second(entry.time)} · #${entry.sequence}`),
    record?.tenant && h('div.actions.acts', button('Stop…', () => askToStop({ tenant: record.tenant, agent: run ? '' : record.agent, run }))));
  if (!record) return [top, panel('', action ? facts(Object.entries(action).map(([name, value]) => [name, name === 'interrupt' ? link('approval', { id: value }, value) : value])) : why(entry)), stored];
  const reason = record.reason ?? record.interrupt?.message;
  return [
    top,
    reason && h('p.callout', { 'data-verdict': record.verdict }, h('b', record.hook ?? record.code), ' ', reason),
    h('div.split',
      h('div',
        panel('Hooks, in the order in which they ran', hookTable(record)),
        panel('Content, scrubbed', entry.payload ? code(entry.payload) : note('It is kept only with ', h('code', 'audit: {payloads: true}'), '.')),
        entry.fields && panel('Fields', code(entry.fields)),
        stored),
      panel('Call', callFacts(entry))),
  ];
}

export default function decision(main, { sequence }, signal) {
  const shown = new AbortController();
  fill(main, loading());
  poll(AbortSignal.any([signal, shown.signal]), 2000, async () => {
    try {
      fill(main, entryView(await get(`decisions/${Number(sequence)}`, {}, signal)));
    } catch (error) {
      if (!(error.status < 500) || signal.aborted) throw error;
      fill(main, panel('', empty('No such decision', 'The audit stream does not hold it. Retention may have removed it.')));
    }
    shown.abort();
  });
}
