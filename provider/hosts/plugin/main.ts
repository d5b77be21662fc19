#!/usr/bin/env node
/** `pulumi-resource-accelerators`. The engine gives it its own address, and reads the port that it prints. */
import { projectFolder } from "../../project";
import { engineAddress, engineOptions } from "../engine";
import { Provider } from "./provider";
import { serve } from "./server";

const address = engineAddress();
if (!address) {
  console.error(
    "This is a Pulumi plugin, which the engine starts. To set a project up with it, run `pulumi-accelerators init --python`.",
  );
  process.exit(1);
}
// A killed engine would otherwise leave us creating things that nobody records.
process.stdin.on("end", () => process.exit()).resume();

const folder = projectFolder();
const config = JSON.parse(process.env.PULUMI_CONFIG ?? "{}");
void serve(new Provider(engineOptions(address), config, folder)).then(({ port }) =>
  console.log(port),
);
