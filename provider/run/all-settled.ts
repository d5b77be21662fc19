/** As `Promise.all`, but a failure waits for the others, so that nothing races with what follows. */
export async function allSettled<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
