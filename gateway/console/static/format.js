// Numbers and times, in the reader's locale and time zone.

const number = (options) => new Intl.NumberFormat(undefined, options).format;

export const compact = number({ notation: "compact", maximumFractionDigits: 1 });
export const whole = number({ maximumFractionDigits: 0 });
const cents = number({ style: "currency", currency: "USD" });
const fractions = number({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });

export const dollars = (usd) => (usd > 0 && usd < 0.1 ? fractions(usd) : cents(usd));
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function bytes(size) {
  if (size < 1000) return counted(size, "byte");
  return size < 1e6 ? `${whole(size / 1000)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

export function duration(seconds) {
  if (seconds < 1) return `${whole(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${whole(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function period(seconds) {
  const [count, unit] =
    seconds >= 86400 ? [seconds / 86400, "day"] : seconds >= 3600 ? [seconds / 3600, "hour"] : [seconds / 60, "minute"];
  return counted(Math.floor(count), unit);
}

export function moment(at) {
  const date = new Date(at * 1000),
    now = new Date();
  const day = date.toDateString() === now.toDateString() ? {} : { day: "numeric", month: "short" };
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString(undefined, { year, ...day, hour: "numeric", minute: "2-digit" });
}

export const usage = ({ input, output, cost }) =>
  `${compact(input + output)} tokens${cost === null ? "" : ` · ${dollars(cost)}`}`;
