import { explain, Failure } from "../../core/failure.ts";

export interface Warning {
  /** The CLIs fold warnings that have the same summary into one. */
  summary: string;
  detail: string;
}

export interface Diagnostic extends Warning {
  severity: "error" | "warning";
  /** The top-level attribute whose source the CLI prints with the message. */
  attribute?: string;
}

/** A Failure that the CLI shows at one attribute. */
export class AttributeFailure extends Failure {
  constructor(
    readonly attribute: string,
    problem: string,
    cure?: string,
  ) {
    super(problem, cure);
  }
}

export class Diagnostics {
  readonly list: Diagnostic[] = [];

  warn(summary: string, detail: string, attribute?: string): void {
    const printable = (text: string): string => explain(new Failure(text));
    this.list.push({ severity: "warning", summary: printable(summary), detail: printable(detail), attribute });
  }

  fail(summary: string, error: unknown, attribute?: string): void {
    attribute ??= error instanceof AttributeFailure ? error.attribute : undefined;
    this.list.push({ severity: "error", summary, detail: explain(error), attribute });
  }
}
