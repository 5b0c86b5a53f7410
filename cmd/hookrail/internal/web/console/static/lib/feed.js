import { get } from './api.js';
import { foldPauses } from './entries.js';

// A Feed is a filtered part of the audit stream, newest first. Its items are rows, and gaps:
// stretches { after, before } that have not been read. So a burst or a lost connection
// costs one request, and hides nothing: what was passed over can still be asked for. A call that waits is one row.
export class Feed {
  items = [];
  // last is the end of the stream when it was last read.
  last = null;
  unreadable = 0;

  constructor(filter, limit, signal) {
    Object.assign(this, { filter, limit, signal });
  }

  get rows() { return this.items.filter((item) => item.sequence); }

  async #read(after, before) {
    const page = await get('decisions', { ...this.filter, after, before, limit: this.limit }, this.signal);
    this.unreadable += page.unreadable;
    return { last: page.last, items: page.next ? [...page.rows, { after, before: page.next }] : page.rows };
  }

  async start() {
    const { last, items } = await this.#read(0);
    this.items = foldPauses(items);
    this.last = last;
  }

  // follow adds what has been stored since, and returns whether anything changed.
  async follow() {
    const { last, items } = this.last === null ? {} : await this.#read(this.last);
    // A stream that is shorter than it was has been made anew.
    if (this.last === null || last < this.last) {
      await this.start();
      return true;
    }
    this.last = last;
    if (items.length === 1 && !items[0].sequence && this.items[0]?.before) this.items[0] = { ...this.items[0], before: items.pop().before };
    this.items = foldPauses([...items, ...this.items]);
    return items.length > 0;
  }

  async open(gap) {
    const { items } = await this.#read(gap.after, gap.before);
    const place = this.items.findIndex((item) => item.before === gap.before);
    if (place >= 0) this.items = foldPauses(this.items.toSpliced(place, 1, ...items));
    return items;
  }

  // keepNewest and keepOldest turn the other items back into a gap.
  keepNewest(count) {
    const cut = this.items[count];
    if (cut) this.items.splice(count, Infinity, { after: 0, before: cut.before ?? cut.sequence + 1 });
  }

  keepOldest(count) {
    const cut = this.items[this.items.length - count - 1];
    if (cut) this.items.splice(0, this.items.length - count, { after: cut.after ?? cut.sequence - 1, before: this.last + 1 });
  }
}
