// Builds the explorer into one file, internal/page/page.html, which purser embeds.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build, defineConfig, type Plugin, type Rolldown } from "vite";

const read = (path: string): string => readFileSync(new URL(path, import.meta.url), "utf8");

const digest = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** The licences of the libraries in the page ask to go with it. */
function notices(): string {
  const { dependencies } = JSON.parse(read("../package.json"));
  const licence = (name: string): string =>
    read(`../node_modules/${name}/LICENSE`).replace(/--+>?/g, "-").replace(/\s+/g, " ");
  return Object.keys(dependencies)
    .map((name) => `${name}: ${licence(name).trim()}`)
    .join("\n\n");
}

/** Puts script and style inside the page, under a policy that allows those two and nothing else. */
function onePage(): Plugin {
  return {
    name: "one-page",
    apply: (_, { isSsrBuild }) => !isSsrBuild,
    enforce: "post",
    generateBundle(_, bundle) {
      const parts = { script: "", style: "", policy: "", notices: notices() };
      for (const [name, file] of Object.entries(bundle)) {
        if (file.type === "chunk") parts.script += file.code.replace(/<(?=\/?script|!--)/gi, "\\x3c");
        else if (name.endsWith(".css")) parts.style += file.source;
        delete bundle[name];
      }
      parts.policy = [
        "default-src 'none'",
        // An audio worklet counts as a script, and cannot be named by hash. Only our script can make a blob.
        `script-src ${digest(parts.script)} blob:`,
        `style-src ${digest(parts.style)}`,
        "connect-src 'self'",
        "worker-src blob:",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types default",
      ].join("; ");
      const source = read("src/page.template").replace(/\{\{(\w+)\}\}/g, (_, name: keyof typeof parts) => parts[name]);
      this.emitFile({ type: "asset", fileName: "page.html", source });
    },
  };
}

/** Gives `import text from "./module?bundled"` a module and its imports as text. Vite does so only for workers. */
function bundled(): Plugin {
  return {
    name: "bundled",
    enforce: "pre",
    async load(id) {
      if (!id.endsWith("?bundled")) return;
      const rolldownOptions = { input: id.replace(/\?bundled$/, "") };
      const built = await build({ configFile: false, logLevel: "error", build: { write: false, rolldownOptions } });
      return `export default ${JSON.stringify((built as Rolldown.RolldownOutput).output[0].code)}`;
    },
  };
}

export default defineConfig({
  plugins: [bundled(), onePage()],
  // A test builds the verifier for Node, into a folder that has no packages.
  ssr: { noExternal: true },
  build: {
    outDir: "../internal/page",
    emptyOutDir: false,
    target: ["chrome123", "firefox124", "safari17.5"],
    cssCodeSplit: false,
    modulePreload: false,
    rolldownOptions: { input: fileURLToPath(new URL("src/main.tsx", import.meta.url)) },
  },
});
