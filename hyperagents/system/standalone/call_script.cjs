// Call a promptfoo assertion or transform. Arguments: the job, and the file for the result.
const fs = require("node:fs");
const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");

const job = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));

async function load() {
  if (job.file) {
    const exported = await import(pathToFileURL(job.file));
    return job.function ? (exported[job.function] ?? exported.default[job.function]) : exported.default;
  }
  const code = job.source.trimEnd();
  if (code.includes("\n")) return new Function("output", "context", code);
  // On one line, the value is that of the last expression.
  return new Function("output", "context", `return eval(${JSON.stringify(code.startsWith("{") ? `(${code})` : code)})`);
}

(async () => {
  process.mainModule.require = createRequire(`${process.cwd()}/`);
  const script = await load();
  let result;
  try {
    result = { value: await script(job.output, job.context) };
  } catch (error) {
    if (error instanceof SyntaxError && !/JSON/.test(error.message)) throw error;
    result = { error: String(error) };
  }
  fs.writeFileSync(process.argv[3], JSON.stringify(result));
})();
