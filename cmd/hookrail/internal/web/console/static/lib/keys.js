import { showDialog } from './dialog.js';
import { h } from './dom.js';
import { button, facts } from './parts.js';

export function showKeys() {
  const keys = [
    ['1 – 8', 'Go to a page'], ['j  k', 'Next and previous row'], ['Enter', 'Open the row'], ['/', 'Filter'],
    ['p', 'Pause or resume live decisions'], ['a  d', 'Approve or decline the row'], ['←  →', 'Move through a chart'],
    ['Esc', 'Leave a field, a row or a dialog'], ['?', 'This list'],
  ];
  const dialog = showDialog('Keys', facts(keys.map(([key, does]) => [h('kbd', key), does])), h('div.actions', button('Close', () => dialog.close())));
}

function moveRow(step) {
  const rows = [...document.querySelectorAll('main [data-row]')];
  const place = rows.indexOf(document.activeElement.closest('[data-row]'));
  rows[place < 0 ? 0 : place + step]?.focus();
}

// press returns false if the key means nothing here.
function press(key, target) {
  const row = target.closest('[data-row]');
  if (key === 'j' || key === 'k') moveRow(key === 'j' ? 1 : -1);
  else if (key === '?') showKeys();
  else if (key === '/') document.querySelector('main input')?.focus();
  else if (key === 'Enter' && target === row) row.querySelector('a, button')?.click();
  else if (/^[1-8]$/.test(key)) document.querySelectorAll('nav a')[key - 1].click();
  else if (/^[ad]$/.test(key)) row?.querySelector(`[aria-keyshortcuts=${key}]`)?.click();
  else if (key === 'p') document.querySelector('[aria-keyshortcuts=p]')?.click();
  else return false;
  return true;
}

export function listenForKeys() {
  addEventListener('keydown', (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open], #top[hidden]')) return;
    if (key === 'Escape') document.querySelector('main').focus({ preventScroll: true });
    else if (!target.matches('input, select') && press(key, target)) event.preventDefault();
  });
  // A click anywhere in a row follows its main link, unless it selected text.
  addEventListener('click', ({ target }) => {
    if (!target.closest('a, button') && getSelection().isCollapsed) target.closest('[data-row]')?.querySelector('a.main')?.click();
  });
}
