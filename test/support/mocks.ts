import * as pulumi from "@pulumi/pulumi";
import { setStackResource } from "@pulumi/pulumi/runtime/state";

/** Runs a program under Pulumi's mocks, in a stack of its own, so that it shares no implicit provider. */
export async function inMockStack<T>(program: () => Promise<T>): Promise<T> {
  await pulumi.runtime.setMocks({
    newResource: ({ name }) => ({ id: name, state: {} }),
    call: () => ({}),
  });
  let result: T;
  try {
    await pulumi.runtime.runInPulumiStack(async () => void (result = await program()));
    return result!;
  } finally {
    setStackResource(undefined as any);
  }
}
