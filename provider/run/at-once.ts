import { allSettled } from "./all-settled";

const WIDTH = 16;

/** Does `work` for each item, a few at a time. */
export async function atOnce<T>(items: T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const queue = items.values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await allSettled(Array.from({ length: Math.min(WIDTH, items.length) }, worker));
}
