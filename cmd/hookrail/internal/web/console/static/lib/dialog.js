import { post } from './api.js';
import { fill, h } from './dom.js';
import { button, field, valuesOf } from './parts.js';

export function showDialog(title, ...children) {
  const dialog = h('dialog', { 'aria-label': title, onclose: () => dialog.remove() }, h('h2', title), children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

const doubleTap = 600;
let toastTimer;

export function toast(text) {
  const node = document.querySelector('#toast');
  fill(node, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), 5000);
}

/**
 * Asks before it posts the form's values with what `adjust` adds. After a failure the form stays as it was typed.
 * @typedef {Record<string, string>} Values
 * @param {{ title: string, about?: unknown, fields?: unknown, verb: string, style?: string, path: string, done: string,
 *   adjust?: (values: Values) => object, encode?: (values: Values) => string, reasonHint?: string }} action
 */
export function act({ title, about, fields, verb, style = 'primary', path, adjust, encode = JSON.stringify, done, reasonHint = 'for the audit stream' }) {
  const problem = h('p.problem', { role: 'alert' });
  // The second tap of a double tap can land on this button, so a tap counts only after a pause. A key's click has no detail.
  let lastTap = performance.now();
  const onclick = (event) => {
    if (event.detail > 0 && event.timeStamp - lastTap < doubleTap) event.preventDefault();
    if (event.detail > 0) lastTap = event.timeStamp;
  };
  const submit = h(`button.${style}`, { onclick }, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const values = valuesOf(event.target);
      await post(path, encode({ ...values, ...adjust?.(values) }));
      dialog.close();
      toast(done);
    } catch (error) {
      fill(problem, error.message);
      submit.disabled = false;
    }
  };
  // A key that is still held from opening the dialog must not confirm it.
  const onkeydown = (event) => { if (event.key === 'Enter' && event.repeat) event.preventDefault(); };
  const dialog = showDialog(title, h('form', { onsubmit, onkeydown },
    about, fields, field(`Reason (optional, ${reasonHint})`, 'reason', { maxlength: 1024 }), problem,
    h('div.actions', button('Cancel', () => dialog.close()), submit)));
  dialog.querySelector('input[name], select').focus({ preventScroll: true });
}
