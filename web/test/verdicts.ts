// Runs the page's verifier on the cases of a file like test/vectors/vectors.json, and prints its
// verdicts. internal/export/browser_test.go compares them with Go's.
//
//   verdicts.js BUNDLES CASES [portable]
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { verifyBundle } from "../src/verify/bundle";
import type { Files } from "../src/verify/files";

interface Case {
  bundle: string;
  key?: string;
  checkpoint?: string;
  replace: Record<string, string | null>;
}

const [bundles = "", cases = "", portable] = process.argv.slice(2);

// As on a page that came over plain HTTP.
if (portable) Object.defineProperty(globalThis, "crypto", { value: {} });

function filesOf({ bundle, replace }: Case): Files {
  const files: Files = new Map();
  for (const name of readdirSync(join(bundles, bundle), { recursive: true, encoding: "utf8" })) {
    const path = join(bundles, bundle, name);
    if (statSync(path).isFile()) files.set(name.replaceAll("\\", "/"), readFileSync(path));
  }
  for (const [name, text] of Object.entries(replace)) {
    if (text === null) files.delete(name);
    else files.set(name, Buffer.from(text));
  }
  return files;
}

const verdicts: object[] = [];
for (const one of JSON.parse(readFileSync(cases, "utf8")) as Case[]) {
  const { verdict, fault, capsules, erased, whole } = await verifyBundle(filesOf(one), one);
  const place = fault?.agent ? { agent: fault.agent, session: fault.session, sequence: fault.sequence } : {};
  if (verdict === "valid") verdicts.push({ verdict, capsules, erased, whole: whole.map((name) => name.session) });
  else verdicts.push(verdict === "invalid" ? { verdict, place } : { verdict });
}
console.log(JSON.stringify(verdicts));
