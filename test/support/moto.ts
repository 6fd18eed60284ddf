import { tool } from "../../scripts/tools.ts";
import { freePort, scratchFolder, startServer, waitFor } from "./process.ts";

/** moto, which answers AWS's APIs on loopback. `env` and `settings` point the AWS provider at it and nowhere else. */
export async function startMoto() {
  const port = freePort();
  const url = `http://127.0.0.1:${port}`;
  const stop = startServer([await tool("moto"), "--host=127.0.0.1", `--port=${port}`], {
    env: { HOME: scratchFolder() },
  });

  async function iam(action, parameters = {}) {
    const response = await fetch(url, {
      method: "POST",
      // moto takes the service from the signature's scope, and checks nothing else.
      headers: { authorization: "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/iam/aws4_request" },
      body: new URLSearchParams({ Action: action, Version: "2010-05-08", ...parameters }),
      proxy: false,
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${action}: ${response.status} ${text}`);
    return text;
  }
  await waitFor("moto", () => iam("ListUsers"));

  return {
    url,
    stop,
    iam,
    env: {
      AWS_ENDPOINT_URL: url,
      AWS_ACCESS_KEY_ID: "test",
      AWS_SECRET_ACCESS_KEY: "test",
      AWS_EC2_METADATA_DISABLED: "true",
    },
    settings: { region: "eu-west-1", skip_metadata_api_check: "true" },
    async accessKeys(user) {
      const listing = await iam("ListAccessKeys", { UserName: user });
      return [...listing.matchAll(/<AccessKeyId>(\w+)</g)].map(([, id]) => id);
    },
  };
}
