import { setTimeout as sleep } from "node:timers/promises";

export async function until(condition: () => unknown) {
  while (!(await condition())) await sleep(5);
}
