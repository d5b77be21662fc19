/** For mocha's `--file`: reports on the Google traffic of every test that calls `useStack`. */
import type { Emulator } from "../../../emulator";
import { Definitions } from ".";

const definitions = new Definitions();
const problems = new Set<string>();
let checked = 0;

afterEach(function () {
  const emulator: Emulator | undefined = this.currentTest?.ctx?.emulator;
  const answered = (emulator?.requests ?? []).filter(({ status }) => status !== 0);
  for (const exchange of answered.filter(({ path }) => /^\/v\d/.test(path))) {
    checked++;
    for (const problem of definitions.problems(exchange)) problems.add(problem);
  }
});

after(() => console.log(`\nREPORT ${JSON.stringify({ checked, problems: [...problems] })}`));
