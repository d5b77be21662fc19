/** Shorter strings turn up in ordinary words, and hiding them there would give them away. */
const SHORTEST_SECRET = 4;

/** Hides known secrets in text that came from a service, which may quote them whole or by line. */
export class Redactor {
  private readonly secrets = new Set<string>();

  /** Remembers every string and number inside `value`. */
  add(value: unknown): void {
    if (typeof value === "object" && value !== null) {
      for (const inner of Object.values(value)) this.add(inner);
    } else if (typeof value === "string" || typeof value === "number") {
      const text = String(value);
      const lines = text.split("\n").map((line) => line.trim());
      for (const form of [text, JSON.stringify(text).slice(1, -1), ...lines]) {
        if (form.length >= SHORTEST_SECRET) this.secrets.add(form);
      }
    }
  }

  hide(text: string): string {
    return [...this.secrets]
      .filter((secret) => text.includes(secret))
      .sort((a, b) => b.length - a.length)
      .reduce((hidden, secret) => hidden.replaceAll(secret, "[secret]"), text);
  }
}
