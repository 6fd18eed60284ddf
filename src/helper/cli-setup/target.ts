import { Failure } from "../../core/failure.ts";
import type { Io } from "../io.ts";
import { bothPlaces, type CliName, tfrcFilesIn } from "./places.ts";

/** Where `install` writes, and which CLIs look there. */
export interface Target {
  clis: CliName[];
  configFolder: string;
  pluginFolder: string;
}

export function chooseTarget(io: Io): Target {
  const [tofu, terraform] = bothPlaces(io);
  const [shared = "", xdg] = tofu.pluginFolders;
  // OpenTofu stops reading its XDG folder once ~/.terraform.d exists.
  if (tofu.configFolder === terraform.configFolder || tfrcFilesIn(tofu.configFolder, io).length === 0) {
    return { clis: ["OpenTofu", "Terraform"], configFolder: terraform.configFolder, pluginFolder: shared };
  }
  if (xdg) return { clis: ["OpenTofu"], configFolder: tofu.configFolder, pluginFolder: xdg };
  throw new Failure(
    `Creating ${terraform.configFolder} would hide ${tofu.configFolder} from OpenTofu, and without XDG_DATA_HOME it finds plugins nowhere else.`,
    'Add export XDG_DATA_HOME="$HOME/.local/share" to your shell\'s profile, or move your .tfrc files there. Then run install again.',
  );
}
