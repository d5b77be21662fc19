import { DEVICE, FPGA, IMAGES, RELEASES, SERVERS, useCyborg } from "./emulated";
import { describeLifecycles } from "./lifecycles";

for (const release of RELEASES) {
  describe(`Cyborg ${release}`, () => {
    const world = useCyborg(release);
    describe("lifecycles", () => {
      describeLifecycles(() => world.newStack(), {
        deviceUuid: DEVICE,
        deployableUuid: FPGA.uuid,
        hostname: "compute-1",
        instanceUuids: SERVERS,
        imageUuids: IMAGES,
      });
    });
  });
}
