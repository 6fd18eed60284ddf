import { serve } from "../plugin/serve.ts";
import { sealed } from "./provider.ts";

serve(sealed);
