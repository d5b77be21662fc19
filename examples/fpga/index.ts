import * as pulumi from "@pulumi/pulumi";
import { cyborg } from "pulumi-accelerators";

const config = new pulumi.Config();
const hostname = config.require("hostname");
const trait = config.get("trait") ?? "CUSTOM_FAKE_DEVICE";

const fpga = cyborg.getDeployablesOutput({ resourceClass: "FPGA", trait }).apply((deployables) => {
  // The API doesn't say which host a deployable is on, but drivers put the host in its name.
  const found = deployables.find(({ name }) => name.startsWith(`${hostname}_`));
  if (!found) throw new pulumi.RunError(`${hostname} has no FPGA with the trait ${trait}.`);
  return found;
});

const profile = new cyborg.DeviceProfile("fpga", {
  description: "One FPGA",
  groups: [{ "resources:FPGA": 1, [`trait:${trait}`]: "required" }],
});

const bitstream = new cyborg.Bitstream("design", {
  deployableUuid: fpga.uuid,
  imageUuid: config.require("imageUuid"),
});

const request = new cyborg.AcceleratorRequest("fpga", {
  deviceProfileName: profile.name,
  instanceUuid: config.require("instanceUuid"),
  bindings: [{ hostname, deviceRpUuid: bitstream.rpUuid }],
});

export const profileName = profile.name;
export const state = request.state;
export const pciAddress = request.requests.apply(([first]) => first?.attachHandleInfo);
