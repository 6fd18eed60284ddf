import { serve } from "../plugin/server/serve.ts";
import { sealed } from "./provider.ts";

serve(sealed);
