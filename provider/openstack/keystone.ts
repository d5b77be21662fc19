/** Signing in: once for each run, and again when the token is refused. */
import { CloudError, isClass, messageOf } from "../run/errors";
import { valuesOf } from "../schema/fields";
import { type Reply, type Request, retryAfterMs, send } from "../run/http";
import { retry } from "../run/retry";
import type { Run } from "../run/run";
import { type Cloud, resolveCloud } from "./cloud";

interface CatalogEntry {
  type: string;
  endpoints: { interface: string; region_id?: string; region?: string; url: string }[];
}

export interface Grant {
  token: string;
  projectId: string;
  isAdmin: boolean;
  catalog: CatalogEntry[];
}

export type CloudSetting = "openstack" | "openstackService";

/** The run's session for one of the two OpenStack settings. */
export function sessionOf(run: Run, setting: CloudSetting): Session {
  return run.once(`keystone ${setting}`, () => new Session(run, setting));
}

export class Session {
  private readonly cloud: Cloud;
  private current?: Promise<Grant>;

  constructor(
    private readonly run: Run,
    private readonly setting: CloudSetting,
  ) {
    this.cloud = resolveCloud(run.env, setting, run.settings[setting]);
  }

  /** A refusal is remembered, so that a wrong password in a large stack locks nobody out. */
  grant(): Promise<Grant> {
    this.current ??= this.signIn().catch((error: unknown) => {
      if (!isClass(error, "denied")) this.current = undefined;
      throw error;
    });
    return this.current;
  }

  /** Drops a token that a service refused, unless another request has already done so. */
  async forget(token: string | undefined): Promise<void> {
    const asked = this.grant();
    if ((await asked).token === token && this.current === asked) this.current = undefined;
  }

  /** Cyborg's address: the override, or the catalogue's for this region and interface. */
  async acceleratorUrl(): Promise<string> {
    const { endpointOverride, region, origin } = this.cloud;
    if (endpointOverride) return endpointOverride;
    const offered = (await this.grant()).catalog
      .filter(({ type }) => type === "accelerator")
      .flatMap(({ endpoints }) => endpoints)
      .map((endpoint) => ({ ...endpoint, region: endpoint.region_id ?? endpoint.region }));
    const match = offered.find(
      (endpoint) =>
        endpoint.interface === this.cloud.interface && (!region || endpoint.region === region),
    );
    if (match) return match.url;
    const others = offered.map((endpoint) => `${endpoint.interface} in ${endpoint.region}`);
    throw new CloudError(
      "invalid",
      others.length > 0
        ? `${origin} has no ${this.cloud.interface} Cyborg endpoint in ${region ?? "any region"}. Its catalogue lists ${others.join(", ")}. Change region_name or interface.`
        : `${origin} has no "accelerator" service in its catalogue. If it does run Cyborg, set accelerator_endpoint_override.`,
    );
  }

  agentFor(url: string): Request["agent"] {
    return agentFor(this.cloud, url);
  }

  /** A token in the settings outlives its use in state, so the environment gets a turn after it. */
  private async signIn(): Promise<Grant> {
    try {
      return await requestGrant(this.run, this.cloud);
    } catch (error) {
      const stored = this.setting === "openstack" && this.run.settings.openstack !== undefined;
      if (!stored || !this.cloud.tokenOnly || !isClass(error, "denied")) throw error;
      return this.signInFromEnvironment().catch((second: unknown) => {
        throw error.adding(`The environment was tried too. ${messageOf(second)}`);
      });
    }
  }

  private async signInFromEnvironment(): Promise<Grant> {
    const other = resolveCloud(this.run.env, this.setting, undefined);
    if (other.identityUrl === this.cloud.identityUrl) return requestGrant(this.run, other);
    throw new CloudError("denied", `${other.origin} uses another Keystone.`);
  }
}

function agentFor(cloud: Cloud, url: string): Request["agent"] {
  return url.startsWith("https:") ? cloud.agent : undefined;
}

function requestGrant(run: Run, cloud: Cloud): Promise<Grant> {
  const { credentials } = cloud;
  const url = `${cloud.identityUrl}/auth/tokens`;
  run.secrets.add(cloud.secrets);
  // Exchanging a token without naming a project would lose the scope that it has.
  const request: Omit<Request, "url"> =
    "token" in credentials
      ? {
          method: "GET",
          headers: { "X-Auth-Token": credentials.token, "X-Subject-Token": credentials.token },
        }
      : { method: "POST", body: credentials };

  return retry(run, async () => {
    const reply = await send(run, { ...request, url, agent: agentFor(cloud, url) });
    if (reply.status >= 400) throw refusal(run, cloud, reply);
    const token = reply.headers.get("x-subject-token");
    if (!token) throw new CloudError("transient", `${url} answered without a token.`);
    run.secrets.add(token);
    const { project, roles, catalog = [] } = valuesOf(valuesOf(reply.body).token);
    const projectId = valuesOf(project).id;
    if (typeof projectId === "string") {
      const isAdmin = Array.isArray(roles) && roles.some((role) => valuesOf(role).name === "admin");
      return { token, projectId, isAdmin, catalog: catalog as CatalogEntry[] };
    }
    throw new CloudError(
      "denied",
      `${cloud.origin} has a token without a project, which Cyborg needs. Set project_id, or project_name and its domain.`,
    );
  });
}

function refusal(run: Run, cloud: Cloud, reply: Reply): CloudError {
  const { status } = reply;
  const reason = valuesOf(valuesOf(reply.body).error).message;
  const said = typeof reason === "string" ? `: ${run.secrets.hide(reason)}` : ".";
  const message = `${cloud.origin} could not sign in at ${cloud.identityUrl} (${status})${said}`;
  const details = { status, retryAfterMs: retryAfterMs(reply) };
  if (status === 429) return new CloudError("rate-limit", message, details);
  if (status >= 500) return new CloudError("transient", message, details);
  const remedy = !reason
    ? "That is not Keystone's answer. Check auth_url."
    : cloud.tokenOnly
      ? "The token may have expired: issue another. One from an application credential must be used without a project."
      : "Check the credentials, the project and the domains, and that the user has a role in that project.";
  return new CloudError("denied", `${message} ${remedy}`, details);
}
