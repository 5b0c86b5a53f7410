const whole = new Intl.NumberFormat('en');
const exact = new Intl.NumberFormat('en', { maximumFractionDigits: 6 });
const brief = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const money = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', maximumFractionDigits: 4 });
const smallMoney = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', maximumSignificantDigits: 2 });
const pad = (number, width = 2) => String(number).padStart(width, '0');
const threeDigits = (number) => Number(number.toPrecision(3));

export const count = (number) => whole.format(number);
export const decimal = (number) => exact.format(number);
export const compact = (number) => brief.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
export const dollars = (number) => (number > 0 && number < 0.001 ? smallMoney : money).format(number);
export const percent = (part, all) => `${all ? threeDigits(100 * part / all) : 0}%`;

export function duration(microseconds) {
  if (microseconds < 1000) return `${Math.round(microseconds)} µs`;
  if (microseconds < 1e6) return `${threeDigits(microseconds / 1000)} ms`;
  if (microseconds < 60e6) return `${threeDigits(microseconds / 1e6)} s`;
  return span(microseconds / 1000);
}

export function span(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} d`;
}

export const since = (time) => span(Date.now() - new Date(time));
export const until = (time) => span(new Date(time) - Date.now());

// Times are shown in the browser's zone.
export const day = (time) => new Date(time).toLocaleDateString('en', { month: 'short', day: 'numeric' });
export const minute = (time) => `${pad(new Date(time).getHours())}:${pad(new Date(time).getMinutes())}`;
export const second = (time) => `${minute(time)}:${pad(new Date(time).getSeconds())}`;

export function clock(time) {
  const date = new Date(time);
  if (date.toDateString() !== new Date().toDateString()) return `${day(date)} ${second(date)}`;
  return `${second(date)}.${pad(date.getMilliseconds(), 3)}`;
}

// indent lays out JSON without parsing it, so numbers keep their digits and a text that was cut short still reads.
export function indent(json) {
  if (!/^[[{]/.test(json)) return json;
  let depth = 0;
  const line = () => `\n${'  '.repeat(Math.min(Math.max(depth, 0), 16))}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]|\s+/gs, (piece) => {
    switch (piece) {
      case '{': case '[': depth++; return piece + line();
      case '}': case ']': depth--; return line() + piece;
      case ',': return piece + line();
      case ':': return ': ';
      default: return piece.trim() && piece;
    }
  });
}

// membersOf splits a compact JSON object into the texts of its names and values.
export function membersOf(json) {
  const members = [];
  let [depth, start, name] = [0, 1];
  for (const { 0: piece, index } of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]/gs)) {
    if (depth === 1 && ':,}'.includes(piece)) {
      if (piece === ':') name = json.slice(start, index);
      else if (name) members.push([name, json.slice(start, index)]);
      start = index + 1;
    }
    depth += '{['.includes(piece) - '}]'.includes(piece);
  }
  return members;
}
