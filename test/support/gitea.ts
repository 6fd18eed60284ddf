import { chmodSync, chownSync, copyFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "../../scripts/tools.ts";
import { freePort, mustRun, scratchFolder, startServer, unique, waitFor } from "./process.ts";

const NOBODY = 65_534;

/** A real Gitea on loopback, with an administrator. */
export async function startGitea() {
  const folder = scratchFolder();
  const port = freePort();
  const url = `http://127.0.0.1:${port}`;
  const settings = {
    server: `HTTP_ADDR = 127.0.0.1\nHTTP_PORT = ${port}\nROOT_URL = ${url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true`,
    database: `DB_TYPE = sqlite3\nPATH = ${folder}/gitea.db\nSQLITE_JOURNAL_MODE = WAL`,
    // The cheapest hash, since each request carries the password.
    security: "INSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$1$32",
    "cron.update_checker": "ENABLED = false",
    log: "LEVEL = Error",
  };
  const config = join(folder, "app.ini");
  await Bun.write(
    config,
    Object.entries(settings)
      .map(([section, body]) => `[${section}]\n${body}\n`)
      .join(""),
  );

  let program = await tool("gitea");
  const options = {
    cwd: folder,
    env: { HOME: folder, PATH: process.env.PATH, GITEA_WORK_DIR: folder, USER: "nobody" },
  };
  // Gitea refuses to run as root, and another user may not be able to reach the checkout.
  if (process.getuid() === 0) {
    copyFileSync(program, join(folder, "gitea"));
    program = join(folder, "gitea");
    chmodSync(program, 0o755);
    for (const path of [folder, config]) chownSync(path, NOBODY, NOBODY);
    Object.assign(options, { uid: NOBODY, gid: NOBODY });
  }
  const [username, password] = ["boss", `password-${crypto.randomUUID()}`];
  await mustRun([program, "-c", config, "migrate"], options);
  await mustRun(
    [
      program,
      "-c",
      config,
      "admin",
      "user",
      "create",
      "--admin",
      `--username=${username}`,
      `--password=${password}`,
      "--email=boss@example.com",
    ],
    options,
  );
  const stop = startServer([program, "-c", config, "web"], options);

  async function api(method, path, body, authorization = `Basic ${btoa(`${username}:${password}`)}`) {
    const headers = { authorization, "content-type": "application/json" };
    const response = await fetch(`${url}/api/v1/${path}`, {
      method,
      headers,
      proxy: false,
      body: body && JSON.stringify(body),
    });
    return { status: response.status, body: JSON.parse((await response.text()) || "null") };
  }
  await waitFor("Gitea", async () => (await api("GET", "user")).status === 200);

  return {
    url,
    username,
    password,
    api,
    stop,
    async addUser(name = unique("user"), mailbox = name) {
      await api("POST", "admin/users", {
        username: name,
        email: `${mailbox}@example.com`,
        password,
        must_change_password: false,
      });
      return name;
    },
  };
}
