import { serve } from "../plugin/serve.ts";
import { keenauth } from "./provider.ts";

serve(keenauth);
