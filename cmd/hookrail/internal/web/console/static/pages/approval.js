// @ts-check
import { get, watch } from '../lib/api.js';
import { card } from '../lib/approval.js';
import { fill, h, link } from '../lib/dom.js';
import { empty, heading, loading, panel } from '../lib/parts.js';

/** @param {HTMLElement} main @param {Record<string, string>} query @param {AbortSignal} signal */
export default function approval(main, { id }, signal) {
  const view = h('div', loading());
  main.append(heading('Approval', h('div.actions', link('approvals', {}, 'All approvals'))), view);
  watch(signal, 2000, async () => {
    try {
      fill(view, card(await get(`approvals/${encodeURIComponent(id)}`, {}, signal)));
    } catch (error) {
      const { status } = /** @type {{ status?: number }} */ (error);
      if (status === 403) fill(view, panel('', empty('This approval is another tenant’s', 'Sign in with a token for that tenant.')));
      else if (status === 404) fill(view, panel('', empty('No such approval', 'It has expired, or was asked anew under another id. Decisions has its record.')));
      else throw error;
    }
  });
}
