import { explain, Failure } from "../../core/failure.ts";

/** Attribute names, from the outside in. */
export type Path = string[];

export interface Diagnostic {
  severity: "error" | "warning";
  summary: string;
  detail: string;
  path?: Path;
}

/** A Failure that the CLI shows at one attribute. */
export class AttributeFailure extends Failure {
  constructor(
    readonly path: Path,
    problem: string,
    cure?: string,
  ) {
    super(problem, cure);
  }
}

export class Diagnostics {
  readonly list: Diagnostic[] = [];

  warn(summary: string, detail: string, path?: Path): void {
    this.list.push({ severity: "warning", summary, detail: explain(new Failure(detail)), path });
  }

  fail(summary: string, error: unknown, path = error instanceof AttributeFailure ? error.path : undefined): void {
    this.list.push({ severity: "error", summary, detail: explain(error), path });
  }
}
