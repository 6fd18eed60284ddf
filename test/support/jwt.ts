import { generateKeyPairSync, sign } from "node:crypto";

/** Signs JWTs as a CI platform or a Kubernetes cluster does. */
export function jwtIssuer() {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  return {
    pem: publicKey.export({ type: "spki", format: "pem" }),
    sign(claims) {
      const now = Math.floor(Date.now() / 1000);
      const body = `${part({ alg: "RS256", typ: "JWT" })}.${part({ iat: now, nbf: now - 5, exp: now + 600, ...claims })}`;
      return `${body}.${sign("sha256", Buffer.from(body), privateKey).toString("base64url")}`;
    },
  };
}
