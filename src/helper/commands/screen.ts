import { homeOf } from "../../core/environment.ts";
import { printable } from "../../core/failure.ts";
import type { Io } from "../io.ts";

const STYLES = { ok: "32", failure: "31", warning: "33", info: "2", bold: "1" };
const MARKS = { ok: "✓", failure: "✗", warning: "!", info: "·" };
const PROGRESS_AFTER_MS = 2000;

export type Status = keyof typeof MARKS;

/** A time span in its largest unit that counts at least two, rounded down. */
export function duration(seconds: number): string {
  if (seconds >= 7200) return `${Math.floor(seconds / 3600)} h`;
  return seconds >= 120 ? `${Math.floor(seconds / 60)} min` : `${seconds} s`;
}

/** Output for people. Whatever comes from Vault or a file is made printable here. */
export class Screen {
  readonly #colour: boolean;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #progress = "";
  #progressShown = false;

  constructor(private readonly io: Io) {
    this.#colour = io.isTerminal("stdout") && !io.env.NO_COLOR && io.env.TERM !== "dumb";
  }

  style(style: keyof typeof STYLES, text: string): string {
    return this.#colour ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
  }

  /** A path as people write it. */
  path(path: string): string {
    const home = homeOf(this.io);
    return printable(path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path);
  }

  /** Rows in columns, each after its mark if it has one. */
  table(rows: { status?: Status; cells: string[] }[]): string[] {
    const texts = rows.map(({ cells }) => cells.map(printable));
    const widths = (texts[0] ?? []).map((_, column) =>
      texts.reduce((width, cells) => Math.max(width, cells[column]?.length ?? 0), 0),
    );
    return rows.map(({ status }, row) => {
      const line =
        texts[row]
          ?.map((cell, column) => cell.padEnd(widths[column] ?? 0))
          .join("  ")
          .trimEnd() ?? "";
      return status ? `${this.style(status, MARKS[status])} ${line}` : line;
    });
  }

  async print(...lines: string[]): Promise<void> {
    await this.endProgress();
    await this.io.stdout(lines.map((line) => `${line}\n`).join(""));
  }

  printJson(value: unknown): Promise<void> {
    return this.print(JSON.stringify(value, null, 2).split("\n").map(printable).join("\n"));
  }

  /** Says what is going on. It shows only on a terminal, and only once the command has kept its user waiting. */
  progress(text: string): void {
    this.#progress = text;
    if (this.#timer || !this.io.isTerminal("stderr") || this.io.env.TERM === "dumb") return;
    const draw = (frame: number): void => {
      this.#progressShown = true;
      void this.io.stderr(`\r\x1b[K${"⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[frame % 10]} ${this.#progress}`);
      this.#timer = setTimeout(draw, 100, frame + 1);
    };
    this.#timer = setTimeout(draw, PROGRESS_AFTER_MS, 0);
  }

  /** A listener that shows how many items are done. */
  counter(label: string): (done: number, total: number) => void {
    return (done, total) => this.progress(`${label}: ${done} of ${total}`);
  }

  async endProgress(): Promise<void> {
    // `#timer` keeps its value, so that a late call to `progress` cannot start the spinner again.
    clearTimeout(this.#timer);
    if (this.#progressShown) await this.io.stderr("\r\x1b[K");
    this.#progressShown = false;
  }
}
