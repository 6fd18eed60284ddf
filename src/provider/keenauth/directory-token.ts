import { explain, Failure } from "../../core/failure.ts";
import { shellWord } from "../../core/text.ts";
import { Memo } from "../framework/memo.ts";
import { plainText, wholeNumber } from "../framework/validate.ts";
import { isSameToken } from "../token/issuer/replies.ts";
import { checkId, defineService, lifetimeInDays } from "../token/issuer/service.ts";
import { Keenauth, type ListedToken, SETTINGS } from "./client.ts";

const revokeCommand = (directory: string, id: string): string =>
  `keenauth directories tokens delete ${shellWord(directory)} ${shellWord(id)}`;

async function directoryIsFull(keenauth: Keenauth, directory: string): Promise<Failure> {
  const holders = await keenauth.listTokens(directory).then(
    (tokens) =>
      tokens.flatMap(({ id, label, created_at, expires_at }) => [
        `  # ${JSON.stringify(label)}, made at ${created_at}, valid until ${expires_at}`,
        `  ${revokeCommand(directory, id)}`,
      ]),
    (error: unknown) => [`  ${revokeCommand(directory, "TOKEN_ID")}`, `They could not be listed. ${explain(error)}`],
  );
  const cause = `A directory holds at most 2 valid tokens, and both places in ${directory} are taken (HTTP 409).`;
  return new Failure(cause, ["Revoke one that is not in use, then apply again:", ...holders].join("\n"));
}

export const directoryToken = defineService({
  resource: "keenauth_directory_token",
  description:
    "A directory's SCIM bearer token, for the identity provider that sends it users and groups. A directory holds at most two.",
  checkedAgainst: "a stand-in for an assumed API, since Keenauth publishes none",
  revokeHint: "with:\n  keenauth directories tokens delete <directory_id> <token_id>",
  settings: SETTINGS,
  attributes: {
    directory_id: { type: "string", description: "The directory.", required: true, check: checkId },
    label: {
      type: "string",
      description: "1 to 100 characters, with no control character and no space at either end.",
      default: "Token",
      check: plainText(100),
    },
    expires_in_days: { type: "number", description: "From 30 to 730.", default: 365, check: wholeNumber(30, 730) },
  },
  parentArguments: ["directory_id"],
  parent: (args) => args.directory_id,
  lifetime: lifetimeInDays,

  async connect(context) {
    const keenauth = await Keenauth.open(context);
    const lists = new Memo<string, ListedToken[]>();
    return {
      address: keenauth.address,
      async mint({ directory_id: directory, label, expires_in_days: days }) {
        const made = await keenauth.createToken(directory, label, days);
        if (made === "full") throw await directoryIsFull(keenauth, directory);
        return made;
      },
      async find(token) {
        const pick = (list: ListedToken[]) => list.find(({ id }) => id === token.id);
        const listed = await lists.find(token.parent, () => keenauth.listTokens(token.parent), pick);
        if (!listed || !isSameToken(token, { createdAt: listed.created_at })) return null;
        return { valid: true, expiresAt: listed.expires_at };
      },
      revoke: ({ parent, id }) => keenauth.deleteToken(parent, id),
      // The label is the user's own and has no room for a marker.
      marks: false,
      async suspects({ directory_id: directory, label }) {
        const tokens = (await keenauth.listTokens(directory)).filter((token) => token.label === label);
        return tokens.map(({ id, created_at: createdAt }) => ({ id, createdAt, ours: false }));
      },
      revokeCommand: ({ parent, id }) => revokeCommand(parent, id),
    };
  },
});
