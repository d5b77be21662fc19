/** Turns a cloud's settings into what Keystone and the transport need, or says what is missing. */
import { readFileSync } from "node:fs";
import { Agent } from "node:https";
import { CloudError, messageOf } from "../run/errors";
import { object, type SpecOf, type Values } from "../schema/fields";
import { describeProblems, parse } from "../schema/parse";
import { flag, matching, text, verbatim } from "../schema/scalars";
import { chooseEntry } from "./entry";
import { homeOf } from "./files";

const url = matching(/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/, "an http or https URL without a user");

/** The settings that matter here. A cloud's other settings are for other tools. */
const known = {
  auth_url: url,
  auth_type: text().default("password"),
  username: text(),
  user_id: text(),
  password: verbatim(),
  token: text(),
  application_credential_id: text(),
  application_credential_name: text(),
  application_credential_secret: verbatim(),
  project_id: text(),
  project_name: text(),
  user_domain_id: text(),
  user_domain_name: text(),
  project_domain_id: text(),
  project_domain_name: text(),
  domain_id: text(),
  domain_name: text(),
  region_name: text(),
  interface: text().default("public"),
  accelerator_endpoint_override: url,
  insecure: flag(),
  verify: flag().default(true),
  cacert: text(),
  cert: text(),
  key: text(),
};
const cloudFields = object(known);
type CloudSettings = SpecOf<typeof cloudFields>;

/** Every spelling of the settings that have several, strongest first. */
const spellings: Record<string, string[]> = {
  project_id: ["project_id", "tenant_id"],
  project_name: ["project_name", "tenant_name"],
  token: ["token", "auth_token"],
  domain_id: ["domain_id", "default_domain_id"],
  domain_name: ["domain_name", "default_domain_name"],
  interface: ["accelerator_endpoint_type", "accelerator_interface", "endpoint_type", "interface"],
  region_name: ["accelerator_region_name", "region_name"],
};

export interface Cloud {
  /** Where its settings came from, as the subject of a sentence. */
  origin: string;
  /** Keystone's address, ending in /v3. */
  identityUrl: string;
  /** The body of a sign-in, or a token to be used as it is. */
  credentials: { auth: Values } | { token: string };
  /** Whether all it has is a token, which will expire. */
  tokenOnly: boolean;
  secrets: (string | undefined)[];
  region?: string;
  interface: string;
  endpointOverride?: string;
  /** For https addresses, where the defaults won't do. */
  agent?: Agent;
}

export function resolveCloud(
  env: NodeJS.ProcessEnv,
  setting: string,
  choice: string | Values | undefined,
): Cloud {
  const { origin, values } = chooseEntry(env, setting, choice);
  try {
    return { origin, ...describeCloud(readSettings(values), env) };
  } catch (error) {
    throw new CloudError("invalid", `${origin} cannot be used: ${messageOf(error)}`);
  }
}

function readSettings(values: Values): CloudSettings {
  const given = Object.keys(known).map((name) => {
    const candidates = (spellings[name] ?? [name]).map((spelling) => values[spelling]);
    return [name, candidates.find((value) => (value ?? "") !== "")];
  });
  const parsed = parse(cloudFields, Object.fromEntries(given));
  if (parsed.problems.length > 0) throw new Error(describeProblems(parsed.problems));
  return parsed.values as CloudSettings;
}

function describeCloud(settings: CloudSettings, env: NodeJS.ProcessEnv): Omit<Cloud, "origin"> {
  const authUrl = (settings.auth_url ?? missing("auth_url")).replace(/\/+$/, "");
  if (authUrl.endsWith("/v2.0")) throw new Error("auth_url names Keystone v2. Use /v3 instead.");
  return {
    identityUrl: `${authUrl.replace(/\/v3(\.\d+)?$/, "")}/v3`,
    credentials: credentialsOf(settings),
    tokenOnly: settings.auth_type.endsWith("token"),
    secrets: [settings.password, settings.token, settings.application_credential_secret],
    region: settings.region_name,
    interface: settings.interface.toLowerCase().replace(/url$/, ""),
    endpointOverride: settings.accelerator_endpoint_override,
    agent: agentFor(settings, homeOf(env)),
  };
}

function credentialsOf(settings: CloudSettings): Cloud["credentials"] {
  const signIn = (method: string, proof: Values, scope?: Values): Cloud["credentials"] => ({
    auth: { identity: { methods: [method], [method]: proof }, scope },
  });
  const project = reference(settings, "project", settings.project_id, settings.project_name);
  const user = (): Values =>
    reference(settings, "user", settings.user_id, settings.username) ?? missing("username");

  switch (settings.auth_type.replace(/^v3/, "")) {
    case "password": {
      const password = settings.password ?? missing("password", otherMethodHint(settings));
      const scope = { project: project ?? missing("project_name", "Cyborg needs a project.") };
      return signIn("password", { user: { ...user(), password } }, scope);
    }
    case "token": {
      const token = settings.token ?? missing("token");
      return project ? signIn("token", { id: token }, { project }) : { token };
    }
    case "applicationcredential": {
      const { application_credential_id: id, application_credential_name: name } = settings;
      const secret =
        settings.application_credential_secret ?? missing("application_credential_secret");
      if (id) return signIn("application_credential", { id, secret });
      if (!name) missing("application_credential_id");
      return signIn("application_credential", { name, secret, user: user() });
    }
    default:
      throw new Error(
        `auth_type "${settings.auth_type}" is not supported. Use password, v3applicationcredential or token; "openstack token issue" turns any other sign-in into a token.`,
      );
  }
}

/** A user or project as Keystone wants it named: by id, or by name within a domain. */
function reference(
  settings: CloudSettings,
  kind: "user" | "project",
  id: string | undefined,
  name: string | undefined,
): Values | undefined {
  if (id) return { id };
  if (!name || (kind === "project" && settings.auth_type.endsWith("credential"))) return undefined;
  const domains = [
    { id: settings[`${kind}_domain_id`] },
    { name: settings[`${kind}_domain_name`] },
    { id: settings.domain_id },
    { name: settings.domain_name },
  ];
  const domain = domains.find((candidate) => candidate.id ?? candidate.name);
  return { name, domain: domain ?? missing(`${kind}_domain_name`, 'It is usually "Default".') };
}

function otherMethodHint({ application_credential_secret, token }: CloudSettings): string {
  if (application_credential_secret) {
    return "To use the application credential instead, set auth_type to v3applicationcredential.";
  }
  return token ? "To use the token instead, set auth_type to token." : "";
}

function missing(name: string, hint = ""): never {
  const variable = `OS_${name.toUpperCase()}`;
  throw new Error(
    `it has no ${name}. Add it under "auth" (${variable} counts only when no cloud is named). ${hint}`.trim(),
  );
}

function agentFor(settings: CloudSettings, home: string): Agent | undefined {
  const rejectUnauthorized = settings.verify && !settings.insecure;
  if (rejectUnauthorized && !settings.cacert && !settings.cert) return undefined;
  const read = (name: "cacert" | "cert" | "key"): Buffer | undefined => {
    const path = settings[name]?.replace(/^~(?=\/)/, () => home);
    try {
      return path === undefined ? undefined : readFileSync(path);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      throw new Error(`the file that ${name} names cannot be read (${code}). Check the path.`);
    }
  };
  const cert = read("cert");
  const ca = rejectUnauthorized ? read("cacert") : undefined;
  // Without `key`, the certificate's file holds the private key too.
  return new Agent({ keepAlive: true, rejectUnauthorized, ca, cert, key: read("key") ?? cert });
}
