// The shell: signing in, the navigation, and which page the fragment names.
import { get, poll, token, watch } from './lib/api.js';
import { fill, h } from './lib/dom.js';
import { listenForKeys, showKeys } from './lib/keys.js';
import approval from './pages/approval.js';
import approvals from './pages/approvals.js';
import budgets from './pages/budgets.js';
import chain from './pages/chain.js';
import charts from './pages/charts.js';
import decision from './pages/decision.js';
import decisions from './pages/decisions.js';
import run from './pages/run.js';
import runs from './pages/runs.js';
import signIn from './pages/sign-in.js';
import spend from './pages/spend.js';
import stops from './pages/stops.js';

const pages = new Map(Object.entries({ decisions, decision, runs, run, charts, spend, approvals, approval, budgets, stops, chain }));
const tabs = ['Decisions', 'Runs', 'Charts', 'Approvals', 'Budgets', 'Stops', 'Chain', 'Spend'];
const element = (selector) => document.querySelector(selector);
const main = element('main');

let leavePage = new AbortController();
let session = null;

function route() {
  const linked = location.hash.match(/^#token=(\w+)$/);
  if (linked) {
    token.keep(linked[1], true);
    history.replaceState(null, '', localStorage.wanted ?? '#/decisions');
  }
  leavePage.abort();
  leavePage = new AbortController();
  document.querySelector('dialog')?.close();
  main.replaceChildren();
  element('#top').hidden = !token.read();
  if (linked || !token.read()) {
    session?.abort();
    session = null;
  }
  if (!token.read()) {
    // Signing in by the printed link replaces the address, perhaps in another tab.
    if (location.hash.startsWith('#/')) localStorage.wanted = location.hash;
    return signIn(main, route);
  }
  session ??= startSession();

  const [, asked, search] = location.hash.match(/^#\/(\w+)\??(.*)$/) ?? [];
  const name = pages.has(asked) ? asked : 'decisions';
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = [`#/${name}`, `#/${name}s`].includes(link.hash) ? 'page' : null;
  }
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · Hookrail`;
  main.dataset.page = name;
  pages.get(name)(main, Object.fromEntries(new URLSearchParams(search)), leavePage.signal);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function startSession() {
  const started = new AbortController();
  const { signal } = started;
  // This is asked often, so that a server that hangs is noticed on every page.
  poll(signal, 1500, async () => {
    // The tokens file can change, and with it the operator's limits.
    const { operator, tenants, read_only: readOnly } = await get('session', {}, signal);
    delete localStorage.wanted;
    fill(element('#operator'), operator, h('span.muted', tenants && ` · ${tenants.join(', ')}`, readOnly && ' · read-only'));
    document.body.classList.toggle('read-only', Boolean(readOnly));
  });
  watch(signal, 5000, async () => {
    for (const [name, count] of Object.entries(await get('attention', {}, signal))) {
      fill(element(`nav .count.${name}`), count || '');
    }
  });
  return started;
}

function applyTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
  element('#theme').textContent = `Theme: ${theme}`;
}

element('nav').append(...tabs.map((tab) => {
  const name = tab.toLowerCase();
  return h('a', { href: `#/${name}` }, tab, h(`span.count.${name}`));
}));
element('#theme').onclick = () => applyTheme({ auto: 'light', light: 'dark' }[localStorage.theme] ?? 'auto');
element('#help').onclick = showKeys;
element('#sign-out').onclick = () => token.forget();
addEventListener('hashchange', route);
addEventListener('signedout', route);
addEventListener('storage', ({ key }) => key === 'token' && route());
applyTheme(localStorage.theme ?? 'auto');
listenForKeys();
route();
