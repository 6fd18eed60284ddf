import { Failure } from "../../core/failure.ts";
import type { Resource } from "../framework/resource.ts";
import { plainText } from "../framework/validate.ts";
import type { Context } from "../token/context.ts";
import { Keenauth } from "./client.ts";

export const directory: Resource<Context> = {
  description:
    "A Keenauth directory, to which an identity provider sends users and groups. Deleting it deletes its tokens.",
  schemaVersion: 1,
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

  async create({ planned }, { context }) {
    const keenauth = await Keenauth.open(context);
    const state = await keenauth.createDirectory(String(planned.name)).catch((error: unknown) => {
      if (!(error instanceof Failure && error.uncertain)) throw error;
      throw new Failure(error.message, "The directory may have been made: if Keenauth shows it, import it.");
    });
    return { state, privateState: {} };
  },

  async read({ state: { id } }, { context }) {
    const keenauth = await Keenauth.open(context);
    const state = await keenauth.readDirectory(String(id));
    return state && { state, privateState: {} };
  },

  async update({ planned: { id, name } }, { context }) {
    const keenauth = await Keenauth.open(context);
    await keenauth.renameDirectory(String(id), String(name));
    return { state: {}, privateState: {} };
  },

  async delete({ state: { id } }, { context }) {
    const keenauth = await Keenauth.open(context);
    await keenauth.deleteDirectory(String(id));
  },

  import: (id) => ({ id }),
};
