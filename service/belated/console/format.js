// Numbers and times as people read them. A reward may be in any unit.

const LOCALE = "en-US";
const UNKNOWN = "–";
export const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

const number = (value, options) =>
  value.toLocaleString(LOCALE, { signDisplay: "negative", ...options }).replaceAll("-", "−");

export const count = (value) => number(Math.round(value));
export const plural = (value, noun) =>
  `${count(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;

/** A policy with no parameters is spelled as its name alone. */
export const policyName = (policy) => policy.name ?? policy;

/** Never rounds to 0% or 100%, which would claim a certainty. */
export function percent(share) {
  if (share === null) return UNKNOWN;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.99) return ">99%";
  return number(share, { style: "percent", maximumFractionDigits: share < 0.1 ? 1 : 0 });
}

export function amount(value, digits = 3) {
  if (value === null) return UNKNOWN;
  const size = Math.abs(value);
  const isExtreme = size >= 1e15 || (size > 0 && size < 1e-4);
  const notation = isExtreme ? "scientific" : size >= 1e4 && digits < 6 ? "compact" : "standard";
  return number(value, { notation, maximumSignificantDigits: digits }).replace("E", "e");
}

/** With all the digits that were sent. */
export const exact = (value) => amount(value, 15);

/** A format for a column of amounts, with enough digits to tell them apart. */
export function amountsLike(values) {
  const known = values.filter((value) => value !== null);
  const largest = Math.max(0, ...known.map(Math.abs));
  const spread = Math.max(...known) - Math.min(...known);
  const sharedDigits = spread > 0 ? Math.max(0, Math.floor(Math.log10(largest / spread))) : 0;
  const digits = 3 + Math.min(sharedDigits, 7);
  if (largest < 1e-3 || largest >= 1e5) return (value) => amount(value, digits);
  const decimals = Math.max(0, digits - 1 - Math.floor(Math.log10(largest)));
  const fixed = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (value) => (value === null ? UNKNOWN : number(value, fixed));
}

export function duration(seconds) {
  const [size, unit] =
    seconds >= 2 * DAY
      ? [DAY, "days"]
      : seconds === DAY
        ? [DAY, "day"]
        : seconds >= HOUR
          ? [HOUR, "h"]
          : seconds >= MINUTE
            ? [MINUTE, "min"]
            : seconds >= 1
              ? [1, "s"]
              : [0.001, "ms"];
  const value = seconds / size;
  return `${number(value, { maximumFractionDigits: value < 10 ? 1 : 0 })}\u00a0${unit}`;
}

const time = (options) => (seconds) =>
  new Date(1000 * seconds).toLocaleString(LOCALE, { hourCycle: "h23", ...options });

export const month = time({ month: "short", year: "numeric" });
export const day = time({ month: "short", day: "numeric" });
export const minute = time({ timeStyle: "short" });
export const second = time({ timeStyle: "medium" });
export const moment = time({ dateStyle: "medium", timeStyle: "medium" });
