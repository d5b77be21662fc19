import { distance } from "fastest-levenshtein";

const fold = (word: string): string => word.toLowerCase().replace(/[_\s]/g, "");

/** `candidates`, most like `word` first. Letter case and underscores make no difference. */
export function byLikeness(word: string, candidates: readonly string[]): string[] {
  const gap = (candidate: string): number => distance(fold(word), fold(candidate));
  return [...candidates].sort((a, b) => gap(a) - gap(b));
}

/** A sentence to append to a message, or nothing if no candidate is close. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  const [best] = byLikeness(word, candidates);
  const close = best && distance(fold(word), fold(best)) <= Math.max(2, word.length / 3);
  return close ? ` Did you mean "${best}"?` : "";
}
