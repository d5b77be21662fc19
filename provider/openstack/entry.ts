/** Chooses a cloud and layers its settings, with openstacksdk's precedence. */
import { CloudError } from "../run/errors";
import { isValues, type Values, valuesOf } from "../schema/fields";
import { didYouMean } from "../schema/suggest";
import { readConfigFile } from "./files";

/** One cloud's settings, with those under `auth` brought to the top. */
export interface Entry {
  /** Where the settings came from, as the subject of a sentence. */
  origin: string;
  values: Values;
}

/** Variables that choose among clouds, or belong to test tools, and describe no cloud themselves. */
const NOT_A_SETTING = /^OS_(CLOUD|CLOUD_NAME|REGION_NAME|CLIENT_\w+_FILE|(TEST|STD|LOG)\w*)$/;

/** `choice` is the value of the provider setting called `setting`: a name, an entry or nothing. */
export function chooseEntry(
  env: NodeJS.ProcessEnv,
  setting: string,
  choice: string | Values | undefined,
): Entry {
  const { origin, values } = isValues(choice)
    ? { origin: `accelerators:${setting}`, values: choice }
    : namedEntry(env, choice ?? env.OS_CLOUD);
  const own = withUnderscores(values);
  const layered = merge(vendorProfile(env, own.profile), own);
  const regional = merge(layered, firstRegion(layered));
  return { origin, values: { ...regional, ...valuesOf(regional.auth) } };
}

function namedEntry(env: NodeJS.ProcessEnv, chosen: string | undefined): Entry {
  const variables = Object.entries(env).filter(([name]) => name.startsWith("OS_"));
  const describesCloud = variables.some(([name]) => !NOT_A_SETTING.test(name));
  if (describesCloud && (!chosen || chosen === (env.OS_CLOUD_NAME ?? "envvars"))) {
    const settings = variables.map(([name, value]) => [name.slice(3).toLowerCase(), value]);
    return { origin: "The cloud in the OS_* variables", values: Object.fromEntries(settings) };
  }

  const file = readConfigFile(env, "clouds", env.OS_CLIENT_CONFIG_FILE);
  const secure = readConfigFile(env, "secure", env.OS_CLIENT_SECURE_FILE);
  const clouds = merge(valuesOf(file?.content.clouds), valuesOf(secure?.content.clouds));
  const path = (file ?? secure)?.path;
  const names = Object.keys(clouds);
  const name = chosen || (names.length === 1 ? names[0] : undefined);
  if (name !== undefined && names.includes(name)) {
    return { origin: `Cloud "${name}" in ${path}`, values: valuesOf(clouds[name]) };
  }

  const found = !path
    ? "There is no clouds.yaml in the working directory, ~/.config/openstack or /etc/openstack."
    : names.length === 0
      ? `${path} has no entries under "clouds:".`
      : `${path} has ${names.join(", ")}.`;
  throw new CloudError(
    "invalid",
    name
      ? `The OpenStack cloud "${name}" was not found. ${found}${didYouMean(name, names)}`
      : `No OpenStack cloud is chosen. ${found} Set accelerators:openstack, OS_CLOUD, or OS_AUTH_URL and its companions.`,
  );
}

function vendorProfile(env: NodeJS.ProcessEnv, profile: unknown): Values {
  if (typeof profile !== "string") return {};
  const profiles = valuesOf(readConfigFile(env, "clouds-public")?.content["public-clouds"]);
  return withUnderscores(valuesOf(profiles[profile]));
}

/** A list of `regions` outranks `region_name`, and its first is the default. */
function firstRegion({ regions }: Values): Values {
  const [first]: unknown[] = Array.isArray(regions) ? regions : [];
  if (!isValues(first)) return { region_name: first };
  return { ...withUnderscores(valuesOf(first.values)), region_name: first.name };
}

function merge(lower: Values, higher: Values): Values {
  const overrides = Object.entries(higher)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [key, isValues(value) ? merge(valuesOf(lower[key]), value) : value]);
  return { ...lower, ...Object.fromEntries(overrides) };
}

function withUnderscores(values: Values): Values {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [
      key.replaceAll("-", "_"),
      isValues(value) ? withUnderscores(value) : value,
    ]),
  );
}
