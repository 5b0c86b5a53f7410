import { get, poll } from '../lib/api.js';
import { fill, h, link } from '../lib/dom.js';
import { outcomeBadge } from '../lib/entries.js';
import { clock, count, duration, plural, since } from '../lib/format.js';
import { badge, empty, heading, loading, meter, note, panel, rangePicker, ranges, refreshOf, table } from '../lib/parts.js';

function selects(hook) {
  const parts = ['tenants', 'agents', 'tools', 'models'].filter((name) => hook[name]).map((name) => `${name} ${hook[name].join(', ')}`);
  return [...parts, hook.conditional && 'on a condition'].filter(Boolean).join(' · ');
}

function chainPanel(version, workers, everyone, totals) {
  const { hooks } = workers[0];
  const totalOf = (hook) => totals.find(({ config, name, shadow }) => config === version && name === hook.name && shadow === Boolean(hook.shadow)) ?? {};
  const tally = (name) => (hook) => (totalOf(hook)[name] ? count(totalOf(hook)[name]) : '');
  return panel(['Version ', h('code', version), h('span.muted', ` on ${workers.length} of ${plural(everyone, 'worker')} · audit ${workers[0].audit_mode}`)],
    hooks.length ? table([
      ['Hook', (hook) => [h('span.place', hooks.indexOf(hook) + 1), link('decisions', { hook: hook.name }, h('b', hook.name)), hook.shadow && h('span.tag', 'shadow')], 'lead nowrap'],
      ['Type', (hook) => hook.type, 'nowrap'],
      ['Points', (hook) => (hook.points?.length === 5 ? 'all' : hook.points?.join(', ')), 'muted'], ['Selects', selects, 'muted'],
      ['Ran', tally('runs'), 'number'], ['Changed', tally('changed'), 'number'], ['Handled', tally('handled'), 'number'], ['Paused', tally('paused'), 'number'],
      ['Denied', tally('denied'), 'number'],
      ['Failed', tally('failed'), 'number bad-text'],
      ['Mean', (hook) => totalOf(hook).runs > 0 && duration(totalOf(hook).duration_us / totalOf(hook).runs), 'number'],
    ], hooks, (hook) => `${version} ${hook.name}`) : note('The workers list no hooks.'));
}

function workerState(worker) {
  if (worker.reload_error) return badge('bad', 'reload failed');
  return worker.draining ? badge('warn', 'draining') : badge('ok', 'ready');
}

const workerColumns = [
  ['Worker', (w) => h('code', w.id), 'lead'], ['State', workerState], ['Version', (w) => h('code', w.config)], ['Host', (w) => `${w.host}, pid ${w.pid}`],
  ['Up', (w) => since(w.started), 'number'], ['Running', (w) => `${w.running} of ${w.concurrency}`, 'number'], ['Queued', (w) => count(w.queued), 'number'],
  ['Decided', (w) => count(w.decided), 'number'], ['Shed', (w) => count(w.shed), 'number'], ['Audit backlog', (w) => count(w.audit_backlog), 'number'],
];

function shadowPanel(hook) {
  const would = Object.entries({ denied: 'denied', paused: 'paused', handled: 'answered', changed: 'changed', failed: 'failed on' })
    .filter(([name]) => hook[name]).map(([name, verb]) => `${verb} ${plural(hook[name], 'call')}`);
  return panel([hook.name, h('span.tag', 'shadow'), h('span.muted', ' under version ', h('code', hook.config))],
    h('p', `In this period it would have ${would.join(', ') || 'left every call alone'}.`),
    hook.examples.length > 0 && table([
      ['Latest', (e) => link('decision', { sequence: e.sequence }, clock(e.time)), 'nowrap'], ['Would', (e) => outcomeBadge(e.outcome === 'continue' ? 'change' : e.outcome)],
      ['Agent', (e) => `${e.tenant}/${e.agent}`], ['Call', (e) => e.name], ['Reason', (e) => e.reason],
    ], hook.examples, (e) => `${hook.name} ${e.sequence}`));
}

function fleetView(workers, totals) {
  if (!workers.length) return panel('', empty('No worker answers', 'Calls are denied until one runs.', 'hookrail worker -c hookrail.yaml'));
  const versions = Map.groupBy(workers, (worker) => worker.config);
  const refusals = Map.groupBy(workers.filter((worker) => worker.reload_error), (worker) => worker.reload_error);
  return [
    versions.size > 1 && h('p.callout', `Workers are on ${versions.size} versions, so the same call may be decided in different ways.`),
    [...refusals].map(([error, own]) => h('div.callout', { 'data-verdict': 'deny' },
      h('b', `${plural(own.length, 'worker')} refused a changed file and kept the last good one.`), h('pre', error))),
    [...versions].map(([version, own]) => chainPanel(version, own, workers.length, totals)),
    // An operator of some tenants is not told the fleet's hosts or load.
    panel('Workers', table(workers[0].concurrency ? workerColumns : workerColumns.slice(0, 3), workers, (worker) => worker.id)),
  ];
}

export default function chain(main, query, signal) {
  const range = ranges.includes(query.range) ? query.range : '1h';
  const [fleet, storage, shadows] = [h('div', loading()), h('div'), h('div')];
  let workers;
  let totals = [];
  const showFleet = () => workers && fill(fleet, fleetView(workers, totals));
  main.append(heading('Chain', note(`Counts are for the last ${range}.`), h('div.actions', rangePicker('chain', range))), fleet, storage, shadows);

  poll(signal, 3000, async () => {
    workers = await get('workers', {}, signal);
    showFleet();
  });
  poll(signal, 30_000, async () => {
    const { used, text } = await get('storage', {}, signal);
    fill(storage, text && panel('Storage', h('p', text), used > 0 && meter(used, used < 0.8 ? 'accent' : 'bad')));
  });
  poll(signal, refreshOf(range), async () => {
    const view = await get('history', { range }, signal);
    totals = view.hooks;
    const inShadow = totals.filter((hook) => hook.shadow);
    fill(shadows, inShadow.length ? inShadow.map(shadowPanel)
      : panel('Shadow hooks', note('None ran in this period. Give a hook ', h('code', 'mode: shadow'), ' to see what it would do before it counts.')));
    showFleet();
  }, { slow: true });
}
