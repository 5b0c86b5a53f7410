import { get, watch } from '../lib/api.js';
import { act } from '../lib/dialog.js';
import { fill, h } from '../lib/dom.js';
import { since } from '../lib/format.js';
import { button, empty, field, heading, loading, note, pager, runLink, table, valuesOf } from '../lib/parts.js';

const describe = ({ tenant, agent, run }) => `${agent ? `agent ${agent}` : 'every agent'} of ${tenant || '…'}, in ${run ? `run ${run}` : 'every run'}`;

export function askToStop(scope = {}) {
  const [effect, unknown] = [h('p.callout', { 'data-verdict': 'deny' }), h('span')];
  const [tenants, agents] = [h('datalist', { id: 'known-tenants' }), h('datalist', { id: 'known-agents' })];
  // These two have no names, so they are not sent. While one shows, it must be filled in.
  const anyway = h('label.check.problem', { hidden: true }, h('input', { type: 'checkbox' }), unknown);
  const confirmation = field('To stop the whole tenant, type its name again', undefined, { id: 'confirm-tenant' });
  let senders;
  const explain = (values) => {
    const own = (senders?.items ?? []).filter(({ tenant }) => tenant === values.tenant);
    const offer = (list, names) => fill(list, [...new Set(names)].map((value) => h('option', { value })));
    offer(tenants, senders?.items.map(({ tenant }) => tenant));
    offer(agents, own.map(({ agent }) => agent));
    fill(effect, `This denies the calls of ${describe(values)}, until someone resumes them.`);

    const isUnknown = Boolean(senders && !senders.more && values.tenant) && !own.some(({ agent }) => !values.agent || agent === values.agent);
    const name = `${values.tenant}${own.length ? `/${values.agent}` : ''}`;
    const [box, again] = [anyway, confirmation].map((label) => label.querySelector('input'));
    if (box.value !== name) Object.assign(box, { value: name, checked: false });
    fill(unknown, `No call has come from ${name}. Check the spelling, or tick this to stop it anyway.`);
    [anyway.hidden, box.required] = [!isUnknown, isUnknown];

    confirmation.hidden = Boolean(!values.tenant || values.agent || values.run);
    again.setCustomValidity(confirmation.hidden || again.value.trim() === values.tenant ? '' : `Type ${values.tenant} to stop all of its agents.`);
  };
  const oninput = () => explain(valuesOf(effect.closest('form')));
  confirmation.oninput = oninput;
  act({
    title: 'Stop calls', verb: 'Stop', style: 'danger', path: 'stop', done: 'Stopped.', reasonHint: 'agents are told',
    fields: [
      field('Tenant', 'tenant', { value: scope.tenant, required: true, list: tenants.id, oninput }),
      field('Agent (empty for all)', 'agent', { value: scope.agent, list: agents.id, oninput }),
      field('Run (empty for all)', 'run', { value: scope.run, oninput }),
      tenants, agents, effect, anyway, confirmation,
    ],
    // An id from a record is sent as it is: a field would drop its line breaks and outer spaces.
    adjust: (values) => (scope.run && values.run === scope.run.replace(/[\r\n]/g, '').trim() ? { run: scope.run } : {}),
  });
  oninput();
  // A stop must be possible while the names cannot be read.
  get('senders', {}, AbortSignal.timeout(10_000)).then((found) => { senders = found; oninput(); }, () => {});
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
  ['', (stop) => h('div.actions.acts', button('Resume', () => askToResume(stop)))],
];

export default function stops(main, query, signal) {
  const list = h('div.panel.flush', loading());
  main.append(heading('Stops', note('Workers deny every new call of what is stopped.'), h('div.actions.acts', button('Stop calls…', () => askToStop(), 'danger'))), list);
  watch(signal, 3000, async () => {
    const found = await get('stops', query, signal);
    fill(list, found.total
      ? table(columns, found.items, (stop) => JSON.stringify([stop.tenant, stop.agent, stop.run]))
      : empty('Nothing is stopped', 'Stop a tenant, an agent or one run here, or from a terminal.', 'hookrail stop --tenant acme --agent bot'), pager('stops', query, found));
  });
}
