// Figures as text. Times are nanoseconds.

export const UNKNOWN = "–";

const grouped = new Intl.NumberFormat("en-US");

export const count = (number) => (number === null ? UNKNOWN : grouped.format(number));

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function scaled(value, units) {
  // From 999.5 on, three digits would round up into the next unit.
  const [unit, scale] = units.find(([, step]) => Math.abs(value) >= step * 0.9995) ?? units.at(-1);
  const number = value / scale;
  const digits = scale === 1 || Math.abs(number) >= 99.95 ? 0 : Math.abs(number) >= 9.995 ? 1 : 2;
  return `${number.toFixed(digits)} ${unit}`;
}

export function duration(time) {
  if (time === null) return UNKNOWN;
  return time === 0
    ? "0"
    : scaled(time, [
        ["s", 1e9],
        ["ms", 1e6],
        ["µs", 1e3],
        ["ns", 1],
      ]);
}

export function byteSize(bytes) {
  return bytes === null
    ? UNKNOWN
    : scaled(bytes, [
        ["GB", 1e9],
        ["MB", 1e6],
        ["kB", 1e3],
        ["B", 1],
      ]);
}

export function percent(fraction) {
  if (!Number.isFinite(fraction)) return UNKNOWN;
  if (fraction > 0 && fraction < 0.0005) return "<0.1%";
  return `${(fraction * 100).toFixed(fraction > 0 && fraction < 0.0995 ? 1 : 0)}%`;
}

export function hashOf(text, seed = 0x811c9dc5) {
  let hash = seed;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}
