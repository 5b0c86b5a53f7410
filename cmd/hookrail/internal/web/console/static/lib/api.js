import { fill, search } from './dom.js';

// The token travels in a header and never in a cookie, so no other site's request can carry it.
export const token = {
  refused: false,
  read: () => sessionStorage.token ?? localStorage.token,
  keep(text, remember) {
    delete sessionStorage.token;
    (remember ? localStorage : sessionStorage).token = text;
  },
  forget(refused = false) {
    delete sessionStorage.token;
    delete localStorage.token;
    this.refused = refused;
    dispatchEvent(new Event('signedout'));
  },
};

async function call(path, options) {
  const sent = token.read();
  const response = await fetch(`api/${path}`, { ...options, headers: { Authorization: `Bearer ${sent}` } })
    .catch(() => { throw new Error('Hookrail cannot be reached'); });
  if (response.ok) return response.json();
  if (response.status === 401 && token.read() === sent) token.forget(true);
  const { error } = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const get = (path, values, signal) =>
  call(path + search(values), { signal: AbortSignal.any([signal, AbortSignal.timeout(40_000)]) });

export const post = (path, body) =>
  call(path, { method: 'POST', body }).finally(() => dispatchEvent(new Event('acted')));

// A task that has waited this long shows as trouble, until it ends.
const answerTimeout = 3000;
const troubles = new Map();

function report(source, error) {
  if (error) troubles.set(source, error);
  else troubles.delete(source);
  const [first] = troubles.values();
  const outlook = first?.status < 500 ? '' : ' What is shown may be out of date. Trying again…';
  document.body.classList.toggle('stale', Boolean(first));
  fill(document.querySelector('#trouble'), first && `${first.message[0].toUpperCase()}${first.message.slice(1)}.${outlook}`);
}

// poll runs a task until the signal ends, one run at a time and only while the tab shows. A task
// that returns true is run again at once, and one that returns 'rest' only when asked. Calling what poll returns asks.
// A slow task is one that may take its time.
export function poll(signal, interval, task, { slow } = {}) {
  let wake = () => {};
  let asked = false;
  const soon = () => { asked = true; wake(); };
  document.addEventListener('visibilitychange', soon, { signal });
  signal.addEventListener('abort', () => { report(task); wake(); });
  (async () => {
    for (let first = true; !signal.aborted; first = false) {
      const began = performance.now();
      let next;
      asked = false;
      const overdue = !slow && setTimeout(() => signal.aborted || report(task, new Error('Hookrail is not answering')), answerTimeout);
      try {
        if (first || !document.hidden) next = await task();
        report(task);
      } catch (error) {
        if (!signal.aborted) report(task, error);
      }
      clearTimeout(overdue);
      if (asked || next === true) continue;
      // A server that is slow to answer is asked less often.
      const rest = Math.max(interval, Math.min(2 * (performance.now() - began), 15_000));
      await new Promise((resolve) => { wake = resolve; if (next !== 'rest') setTimeout(resolve, rest); });
    }
  })();
  return soon;
}

// watch polls something that the operator's own actions change.
export function watch(signal, interval, task) {
  const refresh = poll(signal, interval, task);
  addEventListener('acted', refresh, { signal });
  return refresh;
}
