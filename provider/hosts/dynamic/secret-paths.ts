/** Looking into Pulumi outputs from the program's side. */
import * as pulumi from "@pulumi/pulumi";
import type { Path } from "../../lifecycle/stored-state";

/** The value, or undefined if preview cannot know it. Unlike `apply`, this adds no dependency. */
export function knownValue<T>(input: pulumi.Input<T>): Promise<T | undefined> {
  return (pulumi.output(input) as unknown as { promise(): Promise<T | undefined> }).promise();
}

export async function secretPaths(input: unknown, path: Path = []): Promise<Path[]> {
  const value = await input;
  if (pulumi.Output.isInstance(value)) return (await pulumi.isSecret(value)) ? [path] : [];
  if (typeof value !== "object" || value === null || pulumi.Resource.isInstance(value)) return [];
  const keys = Object.keys(value).sort();
  const inner = keys.map((key) => secretPaths(value[key as keyof typeof value], [...path, key]));
  return (await Promise.all(inner)).flat();
}
