/** An API's methods and messages, read from the client that Google generates from its discovery document. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { googlePackages } from "./packages";

export interface Member {
  /** `string`, `number`, `boolean`, `any` or a message's name. */
  type: string;
  container?: "list" | "map";
  outputOnly: boolean;
}

export interface Method {
  /** Such as `projects.locations.nodes.create`. */
  id: string;
  verb: string;
  path: RegExp;
  query: string[];
  request?: string;
  response: string;
}

export interface Discovery {
  messages: Map<string, Map<string, Member>>;
  methods: Method[];
}

const NAME = "[^/:]+/[^/:]+(/[^/:]+/[^/:]+)*";
const CALL =
  /^ {8}(\w+)\(paramsOrCallback[^]*?rootUrl \+\s*'(.+?)'[^]*?method: '(\w+)'[^]*?pathParams: \[([^]*?)\]/gm;

function memberOf(node: ts.PropertySignature, source: ts.SourceFile): Member {
  const text = node.type!.getText(source).replace(/ \| null$|Schema\$/g, "");
  const isList = /\[\]$|^Array</.test(text);
  const entry = /\[key: string\]: (\w+)/.exec(text)?.[1];
  return {
    type: entry ?? text.replace("[]", ""),
    container: isList ? "list" : entry && entry !== "any" ? "map" : undefined,
    outputOnly: /\* Output only\./.test(node.getFullText(source)),
  };
}

export function readDiscovery(service: string, version: string): Discovery {
  const stem = join(googlePackages(), "googleapis/build/src/apis", service, version);
  const types = readFileSync(`${stem}.d.ts`, "utf8");
  const source = ts.createSourceFile("api.d.ts", types, ts.ScriptTarget.Latest);
  const namespace = source.statements.find(ts.isModuleDeclaration)!.body as ts.ModuleBlock;
  const messages: Discovery["messages"] = new Map(
    namespace.statements
      .filter(ts.isInterfaceDeclaration)
      .map(({ name, members }) => [
        name.text.replace("Schema$", ""),
        new Map(
          members
            .filter(ts.isPropertySignature)
            .map((member) => [member.name.getText(source), memberOf(member, source)]),
        ),
      ]),
  );
  const signatures = types.matchAll(/\(params\?: (Params[\w$]+), .*<Schema\$(\w+)>>;/g);
  const responses = new Map([...signatures].map(([, params, response]) => [params, response!]));

  const classes = readFileSync(`${stem}.js`, "utf8").split("class Resource$").slice(1);
  const methods = classes.flatMap((code) => {
    const resource = /^[\w$]+/.exec(code)![0];
    // The templates say only `{+name}`, so the class's name tells which collections the path holds.
    const collections = resource.split("$").map((collection) => `/${collection}`);
    const isSpeltOut = service === "compute";
    const within = isSpeltOut ? "" : `(?=/${version}${collections.join("/[^/]+")}(/[^/]+)?$)`;
    return [...code.matchAll(CALL)].map(([, name = "", url = "", verb = "", inPath = ""]) => {
      const params = `Params$Resource$${resource}$${name[0]!.toUpperCase()}${name.slice(1).toLowerCase()}`;
      const own = messages.get(params);
      const keys = [...(own?.keys() ?? []), ...messages.get("StandardParameters")!.keys()];
      return {
        id: `${resource.replaceAll("$", ".").toLowerCase()}.${name}`,
        verb,
        path: new RegExp(
          `^${within}${url.replace(/\{\+?\w+\}/g, isSpeltOut ? "[^/]+" : NAME)}$`,
          "i",
        ),
        query: keys.filter((key) => key !== "requestBody" && !inPath.includes(`'${key}'`)),
        request: own?.get("requestBody")?.type,
        response: responses.get(params)!,
      };
    });
  });
  return { messages, methods };
}
