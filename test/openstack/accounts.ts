export type Account = { auth: Record<string, string | undefined> } & Record<string, unknown>;

const projects = { admin: "demo", alice: "demo", nova: "service" };

/** One of the emulator's users, as an entry of clouds.yaml. */
export function account(url: string, username: keyof typeof projects = "admin"): Account {
  return {
    auth: {
      auth_url: `${url}/identity`,
      username,
      password: "emulator-password",
      project_name: projects[username],
      domain_name: "Default",
    },
  };
}

/** An entry as the OS_* variables that describe it. */
export function asVariables({ auth, ...rest }: Account): NodeJS.ProcessEnv {
  const settings = Object.entries({ ...rest, ...auth });
  return Object.fromEntries(settings.map(([key, value]) => [`OS_${key.toUpperCase()}`, value]));
}
