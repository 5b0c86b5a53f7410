import { token } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { field, note, valuesOf } from '../lib/parts.js';

export default function signIn(main, signedIn) {
  const onsubmit = (event) => {
    event.preventDefault();
    const values = valuesOf(event.target);
    token.keep(values.token, values.remember);
    signedIn();
  };
  document.title = 'Sign in · Hookrail';
  main.dataset.page = 'sign-in';
  main.append(h('form.panel.sign-in', { onsubmit },
    h('h1.brand', h('img', { src: 'icon.svg', alt: '', width: 24, height: 24 }), 'Hookrail'),
    field('Operator token', 'token', { type: 'password', required: true, pattern: '[ -~]+', autocomplete: 'current-password' }),
    h('p.problem', { role: 'alert' }, token.refused && 'That is not an operator’s token. A printed link lasts only until Hookrail restarts.'),
    h('label.check', h('input', { type: 'checkbox', name: 'remember' }), 'Stay signed in on this device'),
    h('button.primary', 'Sign in'),
    note('Open the link that Hookrail printed when it started, or use a token listed under ', h('code', 'operators'), ' in its ',
      h('code', '--tokens'), ' file. Agents’ tokens do not work here.')));
  main.querySelector('input').focus();
}
