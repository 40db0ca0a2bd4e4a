export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (rate) => `${Number((100 * rate).toPrecision(3))}%`;
export const json = (value, indent) => JSON.stringify(value, null, indent);
export const clock = (time) => new Date(time).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

export function duration(ms) {
  const [size, unit] = [[864e5, "d"], [36e5, "h"], [6e4, "min"], [1e3, "s"]].find(([size]) => ms >= size) ?? [1, "ms"];
  const amount = Math.max(ms, 0) / size;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${unit}`;
}

/** The time between two moments, either of which is now if it is left out. */
export const between = (from, to) => duration(new Date(to ?? Date.now()) - new Date(from ?? Date.now()));
