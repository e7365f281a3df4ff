// Times as people read and type them.

export function clock(seconds, decimals = 0) {
  const scale = 10 ** decimals;
  // 0.29 * 100 is just below 29.
  const units = Math.floor(seconds * scale + 1e-6);
  const whole = Math.floor(units / scale);
  const minutes = Math.floor(whole / 60);
  const digits = (number, count) => String(number).padStart(count, "0");
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${digits(minutes % 60, 2)}`;
  return `${head}:${digits(whole % 60, 2)}${decimals ? `.${digits(units % scale, decimals)}` : ""}`;
}

/** The start and the end, with as many more decimals as it takes to tell them apart. */
export function clocksOf({ start, end }, decimals) {
  while (decimals < 3 && start < end && clock(start, decimals) === clock(end, decimals)) decimals++;
  return [clock(start, decimals), clock(end, decimals)];
}

/** The seconds in "1:02:03.5", "2:03,5" or "123", and null for anything else. */
export function secondsIn(text) {
  const typed = text.trim().replace(",", ".");
  if (!/^(\d+:){0,2}(\d+\.?\d*|\.\d+)$/.test(typed)) return null;
  return typed.split(":").reduce((seconds, part) => 60 * seconds + Number(part), 0);
}

export const toMillisecond = (seconds) => Math.round(seconds * 1000) / 1000;
