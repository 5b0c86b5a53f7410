import { get, watch } from '../lib/api.js';
import { act } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { since } from '../lib/format.js';
import { button, empty, field, heading, loading, note, pager, runLink, table, valuesOf } from '../lib/parts.js';

const describe = ({ tenant, agent, run }) => `${agent ? `agent ${agent}` : 'every agent'} of ${tenant || '…'}, in ${run ? `run ${run}` : 'every run'}`;

export function askToStop(scope = {}) {
  const effect = h('p.callout', { 'data-verdict': 'deny' });
  const explain = (values) => fill(effect, `This denies the calls of ${describe(values)}, until someone resumes them.`);
  const oninput = ({ target }) => explain(valuesOf(target.form));
  explain(scope);
  act({
    title: 'Stop calls', verb: 'Stop', style: 'danger', path: 'stop', done: 'Stopped.', reasonHint: 'agents are told',
    fields: [
      field('Tenant', 'tenant', { value: scope.tenant, required: true, oninput }),
      field('Agent (empty for all)', 'agent', { value: scope.agent, oninput }),
      field('Run (empty for all)', 'run', { value: scope.run, oninput }),
      effect,
    ],
    // An id from a record is sent as it is: a field would drop its line breaks and outer spaces.
    adjust: (values) => (scope.run && values.run === scope.run.replace(/[\r\n]/g, '').trim() ? { run: scope.run } : {}),
  });
}

function askToResume({ tenant, agent, run }) {
  act({
    title: 'Resume calls', verb: 'Resume', path: 'resume', adjust: () => ({ tenant, agent, run }), done: 'Resumed.',
    about: h('p', `This lifts the stop on ${describe({ tenant, agent, run })}. Any wider stop stays in force.`),
  });
}

const all = () => h('span.muted', 'all');
const columns = [
  ['Tenant', (stop) => h('b', stop.tenant), 'lead'], ['Agent', (stop) => stop.agent ?? all()], ['Run', (stop) => runLink(stop.tenant, stop.run) ?? all()],
  ['By', (stop) => stop.by], ['Reason', (stop) => stop.reason], ['For', (stop) => since(stop.since), 'number'],
  ['', (stop) => h('div.actions', button('Resume', () => askToResume(stop)))],
];

export default function stops(main, query, signal) {
  const list = h('div.panel.flush', loading());
  main.append(heading('Stops', note('Workers deny every new call of what is stopped.'), h('div.actions', button('Stop calls…', () => askToStop(), 'danger'))), list);
  watch(signal, 3000, async () => {
    const found = await get('stops', query, signal);
    fill(list, found.total
      ? table(columns, found.items, (stop) => JSON.stringify([stop.tenant, stop.agent, stop.run]))
      : empty('Nothing is stopped', 'Stop a tenant, an agent or one run here, or from a terminal.', 'hookrail stop --tenant acme --agent bot'), pager('stops', query, found));
  });
}
