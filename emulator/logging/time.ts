/** Log times, which are finer than a `Date`. */
import { z } from "zod";

const rfc3339 = z.iso.datetime({ offset: true });

/** Nanoseconds since the epoch, if the text is a time. */
export function nanosOf(text: string): bigint | undefined {
  if (!rfc3339.safeParse(text).success) return undefined;
  const fraction = /\.(\d{1,9})/.exec(text)?.[1] ?? "";
  const wholeSecondsMs = Date.parse(text.replace(/\.\d+/, ""));
  return BigInt(wholeSecondsMs) * 1_000_000n + BigInt(fraction.padEnd(9, "0"));
}
