import { Failure } from "../../core/failure.ts";
import type { Resource } from "../framework/resource.ts";
import { plainText } from "../framework/validate.ts";
import type { Context } from "../token/context.ts";
import { Keenauth } from "./client.ts";

export const directory: Resource<Context> = {
  description:
    "A Keenauth directory, to which an identity provider sends users and groups. Deleting it deletes its tokens.",
  attributes: {
    name: {
      type: "string",
      description: "The directory's name.",
      required: true,
      inPlace: true,
      check: plainText(255),
    },
    id: { type: "string", description: "Keenauth's id for the directory.", computed: true },
    created_at: { type: "string", description: "When the directory was made, in RFC 3339.", computed: true },
  },

  async create({ name }, { context }) {
    const keenauth = await Keenauth.of(context);
    return keenauth.createDirectory(String(name)).catch((error: unknown) => {
      if (!(error instanceof Failure && error.uncertain)) throw error;
      throw new Failure(`${error.message} The directory may have been made: if Keenauth shows it, import it.`);
    });
  },

  async read({ id }, { context }) {
    const state = await (await Keenauth.of(context)).readDirectory(String(id));
    return state && { state };
  },

  update: async ({ id, name }, { context }) => (await Keenauth.of(context)).renameDirectory(String(id), String(name)),

  delete: async ({ id }, { context }) => (await Keenauth.of(context)).deleteDirectory(String(id)),

  import: (id) => ({ id }),
};
