import { RegisterResourceResponse } from "@pulumi/pulumi/proto/resource_pb";

let hidden = false;

/**
 * Under `--debug` the SDK prints the engine's whole reply for each resource, with secrets decrypted.
 * For resources of the dynamic provider, this cuts that line down to the URN.
 */
export function hideRepliesFromDebugOutput(): void {
  if (hidden) return;
  hidden = true;
  const { prototype } = RegisterResourceResponse;
  const whole = prototype.toString;
  prototype.toString = function (this: RegisterResourceResponse): string {
    return this.getUrn().includes("pulumi-nodejs") ? this.getUrn() : whole.call(this);
  };
}
