import type * as v from "valibot";
import { Failure } from "../../../core/failure.ts";
import { matching, type Reply } from "../../../core/http.ts";

/** What messages say of a service: its name, and the settings that hold its address and its credential. */
export interface ServiceNames {
  name: string;
  settings: { address: string; credential: string };
}

export class ApiReply implements Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly json: unknown;

  constructor(
    reply: Reply,
    private readonly request: string,
    private readonly service: ServiceNames,
  ) {
    this.status = reply.status;
    this.headers = reply.headers;
    this.json = reply.json;
  }

  /** The body of a reply that must have this status and shape. */
  body<Shape extends v.GenericSchema>(
    status: number,
    shape: Shape,
    hints?: Record<number, string>,
  ): v.InferOutput<Shape> {
    const body = matching(this, status, shape);
    if (body === undefined) throw this.failure(hints);
    return body;
  }

  /** A service's own words are never quoted, since they may hold a token. `hints` explain its statuses instead. */
  failure(hints: Record<number, string> = {}): Failure {
    const { name, settings } = this.service;
    const refused = this.status >= 400 && this.status < 500 && (this.json !== undefined || this.status === 429);
    const usual: Record<number, string> = {
      401: `Check ${settings.credential}, and that it has not expired.`,
      403: `Check that ${settings.credential} has the permission for this.`,
      429: "It is limiting requests. Try again later, or lower -parallelism.",
    };
    let otherwise = `That is not a reply of its API, and no redirect is followed. Check ${settings.address}, and any proxy in between.`;
    if (refused) otherwise = "Check the resource's arguments.";
    if (this.status >= 500) otherwise = "Try again later.";
    const hint = (refused ? hints[this.status] : undefined) ?? usual[this.status] ?? otherwise;
    return new Failure(`${name} answered HTTP ${this.status} to ${this.request}.`, hint, { uncertain: !refused });
  }
}
