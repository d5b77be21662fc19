/**
 * Locations, accelerator types and software versions. The shapes and runtime names are documented;
 * the choice of TensorFlow releases is the emulator's own.
 */
import { lookUp } from "../google/errors";
import { type Call, EVERY_VERSION, type Method, page, PAGING } from "../google/methods";
import { locationName } from "../google/names";
import type { Version } from "../google/records";
import { isEarlyGeneration, offeredIn, tpuZones } from "./hardware";
import { reachablePage, zonal } from "./zones";

const TENSORFLOW_VERSIONS = [
  "1.15.5",
  ...["2.8.0", "2.9.1", "2.10.0", "2.10.1", "2.11.0", "2.11.1", "2.12.0", "2.12.1", "2.13.0"],
  ...["2.14.0", "2.15.0", "nightly"],
];

const RUNTIME_VERSIONS = [
  ...["tpu-ubuntu2204-base", "tpu-vm-base", "tpu-vm-cos-stable"],
  ...["v2-alpha-tpuv5", "v2-alpha-tpuv5-lite", "v2-alpha-tpuv6e"],
  ...["2.16.1", "2.17.0", "2.18.0"].flatMap((release) =>
    ["pjrt", "pod-pjrt"].map((flavour) => `tpu-vm-tf-${release}-${flavour}`),
  ),
];

/** The fields of each entry in a zone, by id. */
type Entries = (call: Call, zone: string) => [string, object][];

const acceleratorTypes: Entries = ({ cloud, version }, zone) =>
  offeredIn(cloud, zone)
    .filter((hardware) => version !== "v1" || isEarlyGeneration(hardware))
    .map(({ type, config }) => [
      type,
      { type, acceleratorConfigs: version === "v1" ? undefined : [config] },
    ]);

function software(versions: string[]): Entries {
  return () => versions.map((version) => [version, { version }]);
}

function collection(field: string, versions: Version[], entries: Entries): Method[] {
  const byName = (call: Call): Record<string, object> =>
    Object.fromEntries(
      (call.location === "-" ? tpuZones(call.cloud) : [call.location]).flatMap((zone) =>
        entries(call, zone).map(([id, fields]) => {
          const name = `${locationName(call.project, zone)}/${field}/${id}`;
          return [name, { name, ...fields }];
        }),
      ),
    );
  return zonal([
    {
      route: `GET /:location/${field}`,
      versions,
      query: [...PAGING, "filter", "orderBy"],
      handle(call) {
        const all = byName(call);
        return reachablePage(call, field, Object.keys(all), (name) => all[name]);
      },
    },
    {
      route: `GET /:location/${field}/:id`,
      versions,
      handle: (call) => lookUp(byName(call), call.name),
    },
  ]);
}

function location({ project }: Call, zone: string): object {
  return { name: locationName(project, zone), locationId: zone };
}

export const catalogueMethods: Method[] = [
  {
    route: "GET ",
    versions: EVERY_VERSION,
    query: [...PAGING, "filter", "extraLocationTypes"],
    handle: (call) => page(call, "locations", tpuZones(call.cloud), (zone) => location(call, zone)),
  },
  ...zonal([
    {
      route: "GET /:location",
      versions: EVERY_VERSION,
      handle: (call) => location(call, call.location),
    },
  ]),
  ...collection("acceleratorTypes", EVERY_VERSION, acceleratorTypes),
  ...collection("runtimeVersions", ["v2", "v2alpha1"], software(RUNTIME_VERSIONS)),
  ...collection("tensorflowVersions", ["v1"], software(TENSORFLOW_VERSIONS)),
];
