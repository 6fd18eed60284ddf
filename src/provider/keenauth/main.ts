import { serve } from "../plugin/server/serve.ts";
import { keenauth } from "./provider.ts";

serve(keenauth);
