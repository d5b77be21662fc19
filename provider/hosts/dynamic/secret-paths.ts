import * as pulumi from "@pulumi/pulumi";
import type { Path } from "../../run/context";

/** Where the arguments are secret. */
export async function secretPaths(input: unknown, path: Path = []): Promise<Path[]> {
  const value = await input;
  if (pulumi.Output.isInstance(value)) return (await pulumi.isSecret(value)) ? [path] : [];
  if (typeof value !== "object" || value === null || pulumi.Resource.isInstance(value)) return [];
  const keys = Object.keys(value).sort();
  const inner = keys.map((key) => secretPaths(value[key as keyof typeof value], [...path, key]));
  return (await Promise.all(inner)).flat();
}
