import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import { isStandIn } from "./names.ts";

/** A part of a text that has the shape of a secret. */
export interface Shape {
  secret: string;
  reason: string;
}

interface Match extends Shape {
  at: number;
}

/** The shapes that secretlint lacks or matches only in part. Where there is a group, it is the secret. */
const OWN_SHAPES: [what: string, pattern: RegExp][] = [
  [
    "a private key",
    /-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: .*\n){0,200}([A-Za-z0-9+/]{40}[^-\0]*)/g,
  ],
  ["a private key", /AGE-SECRET-KEY-1[A-Z0-9]{58}/g],
  ["a Vault token", /\bhv[sbr]\.[\w-]{24,}/g],
  ["an HCP Terraform token", /\b[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{40,}/g],
  [
    "a GitLab token",
    /\bgl(?:pat|dt|rt|rtr|cbt|ptt|ft|imt|agent|oas|soat|ffct)-(?=[\w-]{0,40}[A-Z])[\w-]{20,}(?:\.\w+)*/g,
  ],
  ["a Google credential", /\b(?:AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w.-]{50,})/g],
  ["a SendGrid key", /\bSG\.[\w-]{22}\.[\w-]{43}/g],
  ["a Stripe key", /\b[sr]k_live_[A-Za-z0-9]{24,}/g],
  ["a JSON Web Token", /\beyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{20,}/g],
  ["a signed URL", /[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=]{40,})/g],
  ["a password in a URL", /:\/\/[^\s:@/"'\0]{0,256}:(?!\d+[/?#,;"'])([^\s@/"'\0]{1,256})@[\w[]/g],
  ["an Authorization header", /\b(?:Bearer|Basic) (?=[\w.~+/-]*\d)([\w.~+/-]{20,}=*)/g],
];

/** Ours replace these. `filter-comments` would let a value switch the others off. */
const UNUSED_RULES = /-(?:aws|gcp|basicauth|database-connection-string|privatekey|sendgrid|filter-comments)$/;

/** No pattern matches across this. */
const SEPARATOR = "\n\0\n";

const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** The shapes in each text that has any. */
export function findShapes(texts: string[]): Map<string, Shape[]> {
  const shapes = new Map<string, Shape[]>();
  // One character beyond Latin-1 would make the patterns several times slower on all that is joined with it.
  for (const group of Map.groupBy(texts, (text) => BEYOND_LATIN1.test(text)).values()) {
    let index = -1;
    let end = 0;
    // The texts are searched as one, since a rule costs far more to start than to run.
    for (const { at, ...shape } of matchesIn(group.join(SEPARATOR))) {
      while (at >= end) end += (group[++index]?.length ?? 0) + SEPARATOR.length;
      shapes.getOrInsert(group[index] ?? "", []).push(shape);
    }
  }
  return shapes;
}

function matchesIn(content: string): Match[] {
  const matches: Match[] = [];
  for (const [what, pattern] of OWN_SHAPES) {
    for (const match of content.matchAll(pattern)) {
      const secret = match[1] ?? match[0];
      if (!isExample(secret)) matches.push({ at: match.index, secret, reason: `holds ${what}` });
    }
  }
  for (const rule of rules.filter(({ meta }) => !UNUSED_RULES.test(meta.id))) {
    const reason = `holds a token that matches the rule for ${rule.meta.id.replace(/.*-rule-/, "")}`;
    // A rule's own message quotes the token, so none is made.
    const context = {
      createTranslator: () => () => "",
      report: ({ range: [at, end] }: { range: [number, number] }) =>
        matches.push({ at, secret: content.slice(at, end), reason }),
    };
    rule.create(context, {}).file({ content, ext: "" });
  }
  return matches.sort((a, b) => a.at - b.at);
}

function isExample(secret: string): boolean {
  return isStandIn(secret) || /^(?:pass|password|secret|token|\$\w+|\{\w+\})$/i.test(secret);
}
