import type { Deployable, Device, OpenStackState, User } from "./state";

const password = "emulator-password";
const installedAt = "2026-01-01T00:00:00+00:00";
const adminRoles = ["member", "admin", "reader"];

const hexId = (prefix: string, row: number): string => prefix + String(row).padStart(31, "0");
const uuid = (prefix: string, row: number): string =>
  `${prefix.repeat(8)}-0000-4000-8000-${String(row).padStart(12, "0")}`;

/** A small cloud: one FPGA on compute-1 and two GPUs on compute-2, as in the recordings. */
export function initialOpenStackState(): OpenStackState {
  const [demo, admin, service] = [hexId("a", 1), hexId("a", 2), hexId("a", 3)];
  return {
    projects: [
      { id: demo, name: "demo" },
      { id: admin, name: "admin" },
      { id: service, name: "service" },
    ],
    users: [
      user(1, "admin", { [demo]: adminRoles, [admin]: adminRoles, system: adminRoles }),
      user(2, "alice", { [demo]: ["member", "reader"] }),
      user(3, "nova", { [service]: ["service"] }),
    ],
    applicationCredentials: [
      {
        id: hexId("c", 1),
        name: "pulumi",
        secret: "emulator-secret",
        userId: hexId("b", 1),
        projectId: demo,
      },
    ],
    tokens: [],
    profiles: [],
    requests: [],
    devices: [
      device(1, {
        type: "FPGA",
        vendor: "0xABCD",
        model: "miss model info",
        hostname: "compute-1",
      }),
      device(2, { type: "GPU", vendor: "10de", model: "Test GPU 3b", hostname: "compute-2" }),
      device(3, { type: "GPU", vendor: "10de", model: "Test GPU af", hostname: "compute-2" }),
    ],
    deployables: [
      deployable(1, "FPGA", {
        name: "compute-1_FakeDevice",
        device_id: 1,
        num_accelerators: 16,
        pciBus: "0c",
      }),
      deployable(2, "PGPU", { name: "compute-2_gpuA0", device_id: 2, pciBus: "3b" }),
      deployable(3, "PGPU", { name: "compute-2_gpuA1", device_id: 2, pciBus: "3c" }),
      deployable(4, "PGPU", { name: "compute-2_gpuB0", device_id: 3, pciBus: "af" }),
    ],
    unknownInstances: [],
    missingImages: [],
    faultyImages: [],
  };
}

function user(row: number, name: string, roles: User["roles"]): User {
  return { id: hexId("b", row), name, password, roles: structuredClone(roles) };
}

function device(
  row: number,
  facts: Pick<Device, "type" | "vendor" | "model" | "hostname">,
): Device {
  return {
    uuid: uuid("d", row),
    ...facts,
    status: "enabled",
    created_at: installedAt,
    updated_at: null,
  };
}

function deployable(
  row: number,
  resourceClass: string,
  facts: Pick<Deployable, "name" | "device_id" | "pciBus"> & Partial<Deployable>,
): Deployable {
  return {
    uuid: uuid("e", row),
    rp_uuid: uuid("f", row),
    num_accelerators: 1,
    attributes: [
      { uuid: uuid("a", 2 * row - 1), key: "traits1", value: "CUSTOM_FAKE_DEVICE" },
      { uuid: uuid("a", 2 * row), key: "rc", value: resourceClass },
    ],
    created_at: installedAt,
    ...facts,
  };
}
